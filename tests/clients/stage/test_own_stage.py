import pytest
from click.testing import CliRunner

from cytoloop_client.commands import main
from cytoloop_client.commands.stage import load_stage

SOURCE = """
class Mine:
    def position(self):
        return 3, 4

    def move_to(self, x, y):
        raise AssertionError("it was moved")

class Half:
    def position(self):
        return 0, 0
"""


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "my stage.py"
    path.write_text(SOURCE)
    return path


def test_doctor_reads_a_users_stage_and_names_what_is_missing(source, daemon):
    arguments = ["doctor", "--stage", f"{source}:Mine", "--control", daemon.control]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 1
    assert "ok    the stage is at 3.0, 4.0 um" in result.output
    assert "FAIL  no frame has come" in result.output


def test_a_stage_may_come_from_a_module():
    assert load_stage("cytoloop.virtual:VirtualStage").position() == (0, 0)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("{}:Half", "needs the methods"), ("{}:Other", "cannot load"), ("{}", "cannot load")],
)
def test_a_mistaken_stage_is_explained(source, name, reason):
    with pytest.raises(ValueError, match=reason):
        load_stage(name.format(source))
