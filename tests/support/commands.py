from click.testing import CliRunner

from cytoloop.cli import main


def cytoloop(*arguments, fails=False):
    """Run a command in this process, and give what it printed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output
