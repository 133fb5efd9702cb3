"""How the tracks table's columns are kept as features of TrackMate's spots."""

import re
from collections.abc import Iterable
from typing import NamedTuple

POWERS = {"POSITION": 1, "LENGTH": 1, "AREA": 2}  # of the pixel size, for each dimension
ENDINGS = ("died", "left", "ended")  # the feature FATE counts these from 1
GROUND_STATES = ("moved", "still")  # and GROUND these


class Feature(NamedTuple):
    key: str
    name: str
    dimension: str = "NONE"
    whole: bool = False


COLUMN_FEATURES = {
    "x": Feature("POSITION_X", "X", "POSITION"),
    "y": Feature("POSITION_Y", "Y", "POSITION"),
    "cell": Feature("CELL", "Cell", whole=True),
    "parent": Feature("PARENT", "Mother cell", whole=True),
    "width": Feature("BOX_WIDTH", "Width", "LENGTH"),
    "height": Feature("BOX_HEIGHT", "Height", "LENGTH"),
    "area": Feature("AREA", "Area", "AREA"),
    "major_axis": Feature("MAJOR_AXIS", "Major axis", "LENGTH"),
    "minor_axis": Feature("MINOR_AXIS", "Minor axis", "LENGTH"),
    "orientation": Feature("ORIENTATION", "Orientation in degrees"),
    "mitosis": Feature("MITOSIS", "Probability of mitosis"),
    "pixel_size": Feature("PIXEL_SIZE", "Micrometres to a pixel"),
    **{f"stage_{a}": Feature(f"STAGE_{a.upper()}", f"Stage {a} in micrometres") for a in "xyz"},
    **{f"drift_{a}": Feature(f"DRIFT_{a.upper()}", f"Drift in {a}", "LENGTH") for a in "xy"},
}


def signal_features(columns: Iterable[str]) -> dict[str, Feature]:
    """A key is an XML name, so the channel's own spelling is kept in the feature's name."""
    features: dict[str, Feature] = {}
    for column in columns:
        key = re.sub(r"[^A-Z0-9]", "_", column.upper())
        while any(key == other.key for other in features.values()):
            key += "_"
        features[column] = Feature(key, column, "INTENSITY")
    return features
