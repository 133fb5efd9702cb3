"""The `cytoloop-client` command: what a rig runs beside the daemon."""

import pkgutil
from typing import Any

import click

CLIENT_COMMANDS = {
    "watch": "cytoloop_client.commands.watch:watch",
    "mark": "cytoloop_client.commands.control:mark",
    "rename": "cytoloop_client.commands.control:rename",
    "correct": "cytoloop_client.commands.control:correct",
    "forget": "cytoloop_client.commands.control:forget",
    "undo": "cytoloop_client.commands.control:undo",
    "find-all": "cytoloop_client.commands.control:find_all",
    "status": "cytoloop_client.commands.status:status",
    "runs": "cytoloop_client.commands.status:runs",
    "new-run": "cytoloop_client.commands.control:new_run",
    "end-run": "cytoloop_client.commands.control:end_run",
    "stop": "cytoloop_client.commands.control:stop",
    "keys": "cytoloop_client.commands.keys:keys",
    "follow": "cytoloop_client.commands.stage:follow",
    "calibrate": "cytoloop_client.commands.stage:calibrate",
    "doctor": "cytoloop_client.commands.doctor:doctor",
    "dashboard": "cytoloop_client.commands.dashboard:dashboard",
}


class LazyGroup(click.Group):
    """Imports a command only when it is asked for, and reports a user's mistake in one line."""

    def __init__(self, name: str, paths: dict[str, str], help: str) -> None:
        super().__init__(name, help=help)
        self._paths = paths
        click.version_option(package_name=name, prog_name=name)(self)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._paths)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return pkgutil.resolve_name(self._paths[cmd_name]) if cmd_name in self._paths else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone
        except (ValueError, OSError) as mistake:
            raise click.ClickException(str(mistake)) from mistake


main = LazyGroup("cytoloop-client", CLIENT_COMMANDS, help="Talk to a running cytoloop daemon.")
