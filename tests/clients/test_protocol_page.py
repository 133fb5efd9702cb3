import re
from pathlib import Path

from cytoloop_client.sockets import DEFAULT_CONTROL

PAGE = Path(__file__).parents[2] / "docs" / "protocol.md"


def test_the_plain_pyzmq_example_follows_its_cell(daemon):
    example = re.search(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1]
    assert DEFAULT_CONTROL in example
    names = {}
    exec(example.replace(DEFAULT_CONTROL, daemon.control), names)
    names["socket"].close()
    [cell] = names["reply"]["cells"]
    assert cell["label"] == "a" and abs(cell["x"] - names["x"]) < 3
