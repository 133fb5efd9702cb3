import pytest
import tifffile

from cytoloop_models.simulator import Recipe, simulate


@pytest.fixture(scope="session")
def scenes():
    """Three short, easy movies with their truth."""
    return [simulate(Recipe(cells=4, world=(96, 96)), frames=8, seed=seed) for seed in range(3)]


@pytest.fixture
def movies(scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, scene in zip("abc", scenes, strict=True):
        tifffile.imwrite(f"{name}.tif", scene.images, imagej=True, metadata={"axes": "TYX"})
    return ["a.tif", "b.tif", "c.tif"]
