"""TrackMate's XML file."""

import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cytoloop.formats.units import MICROMETRES, SECONDS, unit_size
from cytoloop.results.polygons import Polygons
from cytoloop.results.readers.graph import find_rows, graph_table
from cytoloop.results.schema import LINE, Tables, signal_columns
from cytoloop.results.trackmate_features import COLUMN_FEATURES, ENDINGS, GROUND_STATES, POWERS

PLACE = ("FRAME", "POSITION_X", "POSITION_Y")
_OTHERS = (
    *("ID", "TRACK_ID", "POSITION_T", "RADIUS", "QUALITY"),
    *("CELL", "UNCERTAIN", "CORRECTED", "FATE", "GROUND"),
)
_SPOTS_AT_ONCE = 20_000


def read_xml(path: Path) -> Tables:
    """Tracks that TrackMate's filters hide are left out, as are stray spots of its own."""
    try:
        root, spots, tracks = _parse(path)
    except (ElementTree.ParseError, KeyError) as error:
        raise ValueError(f"this is not a whole TrackMate file ({error})") from None
    if (model := root.find("Model")) is None:
        raise ValueError("this holds no TrackMate model; use the file that its Save button writes")
    shown = {element.get("TRACK_ID") for element in model.iterfind("FilteredTracks/TrackID")}
    every, visible = (
        np.concatenate([np.empty((0, 2)), *(tracks[track] for track in tracks.keys() & ids)])
        for ids in (tracks.keys(), shown)
    )
    ours = spots.get("CELL", pd.Series(np.nan, spots.index)).notna()
    spots = spots[spots.ID.isin(visible.ravel()) | (ours & ~spots.ID.isin(every.ravel()))]
    image = root.find("Settings/ImageData")
    sizes = {} if image is None else image.attrib
    names = {e.get("feature", ""): e.get("name", "") for e in model.iterfind(".//SpotFeatures/*")}
    units = model.get("spatialunits"), model.get("timeunits")
    nodes = spot_columns(spots, names, float(sizes.get("pixelwidth", 1)) or 1.0, *units)
    if "width" in sizes and "height" in sizes:
        nodes = nodes.assign(frame_width=int(sizes["width"]), frame_height=int(sizes["height"]))
    if stream := re.search("cytoloop, in the stream: (.+)", root.findtext("Log", "")):
        nodes["stream"] = stream[1]
    yield graph_table(nodes, find_rows(spots.ID.to_numpy(), visible))


def is_read(key: str) -> bool:
    signal = key.startswith(("MEAN_INTENSITY_", "INTENSITY_", "RING_", "BACKGROUND_"))
    return (
        signal
        or key in (*PLACE, *_OTHERS)
        or any(key == each.key for each in COLUMN_FEATURES.values())
    )


def _parse(path: Path) -> tuple[ElementTree.Element, pd.DataFrame, dict[str | None, np.ndarray]]:
    """The document less its spots and edges; the spots; and each track's pairs of spot ids."""
    parts, spots, tracks = [], [], {}
    for _, element in ElementTree.iterparse(path):
        if element.tag == "Spot":
            spots.append(element.attrib | {"ROI": element.text})
            element.clear()
            if len(spots) == _SPOTS_AT_ONCE:
                parts.append(_spot_table(spots))
                spots = []
        elif element.tag == "Track":
            ends = [
                (edge.attrib["SPOT_SOURCE_ID"], edge.attrib["SPOT_TARGET_ID"]) for edge in element
            ]
            tracks[element.get("TRACK_ID")] = np.array(ends, float).reshape(-1, 2)
            element.clear()
    return element, pd.concat([*parts, _spot_table(spots)], ignore_index=True), tracks


def _spot_table(spots: list[dict]) -> pd.DataFrame:
    table = pd.DataFrame(spots, columns=None if spots else ["ID", "ROI", *PLACE], dtype=object)
    measures = table[list(filter(is_read, table))].astype(float)
    if missing := [key for key in ("ID", *PLACE) if key not in measures]:
        raise ValueError(f"its spots have no {missing[0]}")
    return measures.assign(name=table.get("name"), ROI=table.ROI.astype("string"))


def spot_columns(
    spots: pd.DataFrame,
    names: Mapping[str, str],
    scale: float,
    length: str | None,
    time: str | None,
) -> pd.DataFrame:
    """`scale` is a pixel's size in the unit `length`. `names` has each feature's full name."""
    nodes = pd.DataFrame({"frame": spots.FRAME, LINE: spots.get(LINE)})
    for column, feature in COLUMN_FEATURES.items():
        if feature.key in spots:
            nodes[column] = (spots[feature.key] / scale ** POWERS.get(feature.dimension, 0)).round(
                6
            )
    for key in spots:
        if signal_columns([name := names.get(key) or ""]):
            nodes[name] = spots[key]
        elif key.startswith("MEAN_INTENSITY_"):
            nodes[key.replace("MEAN_INTENSITY", "intensity")] = spots[key]
    flags = spots.reindex(columns=_OTHERS)
    nodes["state"] = np.where(flags.UNCERTAIN == 1, "uncertain", "tracking")
    nodes["corrected"] = flags.CORRECTED == 1
    nodes["fate"] = flags.FATE.map(dict(enumerate(ENDINGS, 1)))
    nodes["ground"] = flags.GROUND.map(dict(enumerate(GROUND_STATES, 1)))
    nodes["confidence"] = flags.QUALITY.where(flags.CELL.notna())
    if "name" in spots:
        name, cell = spots.name.fillna("").astype(str), flags.CELL.fillna(-1).astype(int)
        automatic = name.str.fullmatch(r"(ID\d+)?") | (name == cell.astype(str))
        nodes["label"] = name.mask(automatic)
    if micrometres := unit_size(length, MICROMETRES):
        nodes["pixel_size"] = scale * micrometres
    if (seconds := unit_size(time, SECONDS)) and "POSITION_T" in spots:
        nodes["time"] = spots.POSITION_T * seconds
    sizes = np.full((len(spots), 2), np.nan)
    if "ROI" in spots:
        polygons = Polygons.of_words(pc.ascii_split_whitespace(_trimmed(spots.ROI))).scaled(
            1 / scale
        )
        nodes["outline"] = polygons.moved(nodes.x.to_numpy(), nodes.y.to_numpy()).column()
        sizes = polygons.sizes()
    for side, size in zip(("width", "height"), sizes.T, strict=True):
        guess = pd.Series(size, spots.index).fillna(2 * flags.RADIUS / scale)
        nodes[side] = nodes[side].fillna(guess) if side in nodes else guess
    return nodes


def _trimmed(texts: pd.Series) -> pa.Array:
    texts = texts.str.strip()
    return pa.array(texts.mask(texts == ""), pa.string())
