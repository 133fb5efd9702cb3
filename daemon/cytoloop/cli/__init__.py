"""The `cytoloop` command: the daemon's own commands, and the client's beside them."""

from cytoloop_client.commands import CLIENT_COMMANDS, LazyGroup

COMMANDS = {
    name: f"cytoloop.cli.{name}:{name}"
    for name in ("demo", "serve", "track", "feed", "export", "report", "train", "evaluate")
}

main = LazyGroup(
    "cytoloop",
    COMMANDS | CLIENT_COMMANDS,
    help="Track living cells under a microscope, live or in saved movies.",
)
