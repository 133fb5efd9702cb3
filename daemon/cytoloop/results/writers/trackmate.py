"""TrackMate's full XML file, which Fiji opens with Plugins > Tracking > Load a TrackMate file."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from cytoloop.results.lineage import Lineage
from cytoloop.results.streams import Stream, each_row

_POINT_RADIUS = 5.0  # pixels, for a cell whose size is unknown
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

# Key, name, dimension, and whether it is a whole number.
_FEATURES = {
    "SpotFeatures": [
        ("QUALITY", "Confidence", "QUALITY", False),
        *((f"POSITION_{axis}", axis, "POSITION", False) for axis in "XYZ"),
        ("POSITION_T", "T", "TIME", False),
        ("FRAME", "Frame", "NONE", True),
        ("RADIUS", "Radius", "LENGTH", False),
        ("VISIBILITY", "Visibility", "NONE", True),
        ("CELL", "Cell", "NONE", True),
    ],
    "EdgeFeatures": [
        ("SPOT_SOURCE_ID", "Source spot", "NONE", True),
        ("SPOT_TARGET_ID", "Target spot", "NONE", True),
    ],
    "TrackFeatures": [
        ("TRACK_INDEX", "Track index", "NONE", True),
        ("TRACK_ID", "Track ID", "NONE", True),
    ],
}

_OPENING = """\
<?xml version="1.0" encoding="UTF-8"?>
<TrackMate version="7.0.0">
<Log>Tracked by cytoloop.</Log>
<Model spatialunits="{length}" timeunits="{time}">
"""

# TrackMate's reader fails without the three filter elements, empty though they are.
_CLOSING = """\
</Model>
<Settings>
<ImageData filename="" folder="" width="{width}" height="{height}" nslices="1" nframes="{frames}" \
pixelwidth="{scale}" pixelheight="{scale}" voxeldepth="1.0" timeinterval="{interval}"/>
<DetectorSettings DETECTOR_NAME="MANUAL_DETECTOR" RADIUS="{radius}"/>
<InitialSpotFilter feature="QUALITY" value="0.0" isabove="true"/>
<SpotFilterCollection/>
<TrackerSettings TRACKER_NAME="MANUAL_TRACKER"/>
<TrackFilterCollection/>
<AnalyzerCollection><SpotAnalyzers/><EdgeAnalyzers/><TrackAnalyzers/></AnalyzerCollection>
</Settings>
<GUIState state="ConfigureViews"/>
</TrackMate>
"""


def write_trackmate(stream: Stream, path: Path) -> None:
    """Lengths are in micrometres and times in seconds, where those are known."""
    rows = stream.seen()
    scale = rows.pixel_size or 1.0
    length, time = "micron" if rows.pixel_size else "pixel", "sec" if rows.interval else "frame"
    settings = {
        "height": stream.shape[0],
        "width": stream.shape[1],
        "frames": stream["step"].max(initial=0) + 1,
        "interval": rows.interval or 1.0,
        "scale": scale,
        "radius": _POINT_RADIUS * scale,
    }
    with path.open("w", encoding="utf-8") as file:
        file.write(_OPENING.format(length=length, time=time))
        file.writelines(_declarations())
        file.writelines(_spots(rows, scale))
        file.writelines(_tracks(Lineage(rows)))
        file.write(_CLOSING.format(**settings))


def _declarations() -> Iterator[str]:
    yield "<FeatureDeclarations>\n"
    for group, features in _FEATURES.items():
        yield f"<{group}>\n"
        for key, name, dimension, whole in features:
            yield (
                f'<Feature feature="{key}" name="{name}" shortname="{name}" '
                f'dimension="{dimension}" isint="{str(whole).lower()}"/>\n'
            )
        yield f"</{group}>\n"
    yield "</FeatureDeclarations>\n"


def _spots(rows: Stream, scale: float) -> Iterator[str]:
    """A spot's ID is its row, and its name the cell's label or id."""
    steps, labels, seconds = rows["step"], rows.text("label"), rows.seconds()
    names = [quoteattr(_NOT_XML.sub(" ", label)) for label in labels.categories]
    spots = each_row(
        steps,
        steps if seconds is None else seconds - seconds[0] + steps[0] * (rows.interval or 0),
        np.arange(len(steps), dtype=np.int32),
        rows["cell"],
        labels.codes,
        rows["x"] * scale,
        rows["y"] * scale,
        np.nan_to_num(np.sqrt(rows["width"] * rows["height"]) / 2, nan=_POINT_RADIUS) * scale,
        np.nan_to_num(rows["confidence"], nan=1.0),
    )
    yield f'<AllSpots nspots="{len(steps)}">\n'
    for (frame, time), in_frame in groupby(spots, itemgetter(0, 1)):
        shared = f'POSITION_Z="0" POSITION_T="{time:.12g}" FRAME="{frame}" VISIBILITY="1"'
        yield f'<SpotsInFrame frame="{frame}">\n'
        for _, _, row, cell, label, x, y, radius, confidence in in_frame:
            name = names[label] if label >= 0 else f'"{cell}"'
            yield (
                f'<Spot ID="{row}" name={name} CELL="{cell}" QUALITY="{confidence:g}" '
                f'POSITION_X="{x:.8g}" POSITION_Y="{y:.8g}" RADIUS="{radius:.4g}" {shared}/>\n'
            )
        yield "</SpotsInFrame>\n"
    yield "</AllSpots>\n"


def _tracks(lineage: Lineage) -> Iterator[str]:
    """To TrackMate a track is a whole family, with at least one link."""
    links = lineage.links()
    founders = lineage.per_row(lineage.founders())[links[:, 1]]
    order = np.argsort(founders, kind="stable")
    families = groupby(each_row(founders[order], *links[order].T), itemgetter(0))
    index = -1
    yield "<AllTracks>\n"
    for index, (founder, edges) in enumerate(families):
        yield f'<Track name="family {founder}" TRACK_ID="{index}" TRACK_INDEX="{index}">\n'
        for _, source, target in edges:
            yield f'<Edge SPOT_SOURCE_ID="{source}" SPOT_TARGET_ID="{target}"/>\n'
        yield "</Track>\n"
    yield "</AllTracks>\n<FilteredTracks>\n"
    yield from (f'<TrackID TRACK_ID="{track}"/>\n' for track in range(index + 1))
    yield "</FilteredTracks>\n"
