import runpy
from pathlib import Path

from support.dashboard import Scene

EXAMPLE = Path(__file__).parents[2] / "examples/napari_live.py"


def test_the_layers_follow_the_daemon(client):
    from napari.components import ViewerModel  # the viewer without its window

    example = runpy.run_path(str(EXAMPLE))
    viewer, updates = ViewerModel(), example["updates"](client, "default")
    assert next(updates) is None

    scene = Scene(client)
    scene.play()
    example["show"](viewer, next(updates))
    assert viewer.layers["image"].data.shape == (192, 256)

    scene.mark(0, "A")
    for _ in range(2):
        (cell,) = scene.play(2).cells
        example["show"](viewer, next(updates))
        assert viewer.layers["tracks"].data[-1].tolist() == [cell.cell, scene.frame, cell.y, cell.x]
        assert viewer.dims.point[0] == scene.frame
