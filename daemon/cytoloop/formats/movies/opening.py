"""Telling what kind of movie a path is."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from cytoloop.formats.movies.hyperstack import Hyperstack
from cytoloop.formats.movies.images import (
    IMAGE_SUFFIXES,
    TIFF_SUFFIXES,
    image_stack,
    natural,
    visible_names,
)
from cytoloop.formats.movies.micromanager import STACK_NAME, Acquisition, is_micromanager
from cytoloop.formats.movies.movie import (
    Movie,
    Reading,
    Unreadable,
    in_time_order,
    joined,
)
from cytoloop.formats.movies.names import NameReader
from cytoloop.formats.movies.ome_zarr import is_zarr, zarr_stacks
from cytoloop.formats.movies.planes import gather
from cytoloop.formats.movies.video import VIDEO_SUFFIXES, open_video
from cytoloop_client.messages import DEFAULT_STREAM
from cytoloop_client.text import counted, listed

DEEPEST = 3  # levels of folders: a day's, an acquisition's, a position's
VENDORS = {
    suffix: vendor
    for vendor, suffixes in {
        "Nikon": (".nd2",),
        "Zeiss": (".czi", ".zvi"),
        "Leica": (".lif", ".lof", ".xlef"),
        "Olympus": (".oib", ".oif", ".oir", ".vsi"),
        "Hamamatsu": (".dcimg", ".cxd"),
        "DeltaVision": (".dv", ".r3d"),
        "Imaris": (".ims",),
        "SlideBook": (".sld",),
    }.items()
    for suffix in suffixes
}


def open_movie(path: str | Path, reading: Reading = Reading()) -> Movie:  # noqa: B008  (frozen)
    """Open a file or a folder. No pixels are kept: each time point is read when it is reached."""
    path = Path(path)
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    movie = _open_folder(path, reading, depth=0) if path.is_dir() else _open_file(path, reading)
    if not movie:
        raise ValueError(movie.failures[0] if movie.failures else _why_empty(path, reading))
    movie = replace(movie, points=in_time_order(movie.points), reading=reading)
    if reading.positions:
        return movie.only(*reading.positions)
    if len(movie.streams) == 1 and not movie.failures:  # a name would tell it from nothing
        return movie.renamed(DEFAULT_STREAM)
    return movie


def subfolder_stream(name: str) -> str | None:
    """What a subfolder adds to the names of its streams, or None if it is not to be read."""
    if name.startswith("Downsampled_x"):  # NDTiff 2 keeps a pyramid beside the full resolution
        return None
    return "" if name == "Full resolution" else name


def movie_name(path: Path) -> str:
    name = path.resolve().name if path.name in ("", "..") else path.name
    if path.is_file() or name.endswith(".zarr"):
        name = Path(name).stem
    return name.removesuffix(".ome")


def _why_empty(path: Path, reading: Reading) -> str:
    if reading.names:
        return f"{path} holds no images named {reading.names}"
    packed = any(path.glob("*.gz")) or any(path.glob("*.zip"))
    return f"{path} holds no images" + ("; unpack its compressed files first" if packed else "")


def _open_file(path: Path, reading: Reading) -> Movie:
    suffix = path.suffix.lower()
    if suffix in VIDEO_SUFFIXES:
        return open_video(path)
    if STACK_NAME.fullmatch(path.name) and (movie := _open_stack(path)):
        return movie
    if suffix in TIFF_SUFFIXES:
        from cytoloop.formats.movies.tiff import tiff_stacks  # slow to import

        return _from_stacks(path, "TIFF", tiff_stacks(path), reading)
    if suffix in IMAGE_SUFFIXES:
        return _from_stacks(path, "image", [image_stack(path)], reading)
    if suffix in VENDORS:
        raise ValueError(
            f"{path} is in {VENDORS[suffix]}'s own format; convert it to OME-TIFF with Bio-Formats:"
            f' bfconvert "{path.name}" "{path.stem}.ome.tif", or in Fiji, Plugins > Bio-Formats'
        )
    if suffix in (".gz", ".zip"):
        raise ValueError(f"{path} is compressed; unpack it first")
    raise ValueError(
        f"{path} is not a kind of movie that can be read: give a folder of images, "
        "a TIFF, a Micro-Manager acquisition, OME-Zarr, AVI or MP4"
    )


def _from_stacks(path: Path, kind: str, stacks: list[Hyperstack], reading: Reading) -> Movie:
    movies = [stack.as_movie(reading.axes).movie(kind) for stack in stacks]
    notes = dict.fromkeys(note for movie in movies for note in movie.notes)
    return Movie(path, kind, [point for movie in movies for point in movie.points], tuple(notes))


def _open_stack(path: Path) -> Movie:
    """One file of a Micro-Manager acquisition stands for its positions, in all their files."""
    acquisition = Acquisition(path.parent)
    files = [path.parent / name for name in sorted(visible_names(path.parent), key=natural)]
    ours = [file for file in files if _stack_prefix(file) == _stack_prefix(path)]
    planes = [plane for file in ours for plane in acquisition.new_planes(file)]
    streams = {plane.stream for plane in planes if plane.path.name == path.name}
    return gather(path, "Micro-Manager", [plane for plane in planes if plane.stream in streams])


def _stack_prefix(path: Path) -> str | None:
    return match["prefix"] if (match := STACK_NAME.fullmatch(path.name)) else None


def _open_folder(folder: Path, reading: Reading, depth: int) -> Movie:
    if is_zarr(folder):
        return _from_stacks(folder, "OME-Zarr", zarr_stacks(folder), reading)
    entries = [folder / name for name in sorted(visible_names(folder), key=natural)]
    if not reading.names and (movie := _open_acquisition(folder, entries, depth)):
        return movie
    images = [entry for entry in entries if entry.suffix.lower() in IMAGE_SUFFIXES]
    if (found := _open_images(folder, images, reading)) is not None:
        return found
    inner = {
        stream: _attempt(partial(_open_folder, depth=depth + 1), entry, reading)
        for entry in entries
        if depth < DEEPEST and entry.is_dir()
        if (stream := subfolder_stream(entry.name)) is not None
    }
    files = [] if reading.names else _bulk(entries)
    loose = _attempt(partial(_open_loose, files=files), folder, reading)
    below = joined(folder, inner)
    return below if len(below) > len(loose) or not files else loose


def _attempt(opener: Callable[[Path, Reading], Movie], path: Path, reading: Reading) -> Movie:
    """One movie that cannot be opened must not hide those beside it."""
    try:
        return opener(path, reading)
    except (ValueError, OSError) as error:
        return Movie(path, "", [], failures=(str(error),))


def _open_acquisition(folder: Path, entries: list[Path], depth: int) -> Movie:
    files = [entry for entry in entries if is_micromanager(entry.name)]
    if len(prefixes := {_stack_prefix(file) or "" for file in files}) > 1:
        raise ValueError(
            f"{folder} holds several acquisitions ({listed(sorted(prefixes))}); give their files"
        )
    acquisition = Acquisition(folder, named=depth == 0)
    return gather(folder, "Micro-Manager", [p for f in files for p in acquisition.new_planes(f)])


def _open_images(folder: Path, images: list[Path], reading: Reading) -> Movie | None:
    """Open TIFFs that are movies of their own, or else the folder's numbered series."""
    names = NameReader(reading)
    tiffs = [image for image in images if image.suffix.lower() in TIFF_SUFFIXES]
    tiffs = [tiff for tiff in tiffs if not reading.names or names.read(tiff)]
    most = len(tiffs) > 1 and (reading.names or len(tiffs) * 2 >= len(images))
    middle = len(tiffs) // 2  # strays tend to sort first or last
    if most and _are_movies(tiffs[middle:] + tiffs[:middle], reading, numbered=True):
        return _side_by_side(folder, tiffs, reading)
    if not (planes := names.main_series(images)):
        return None
    names.check_order(planes)
    strays = sorted(stray.name for stray in set(images) - {plane.path for plane in planes})
    notes = [f"left out {counted(len(strays), 'image')} ({listed(strays, 3)})"] if strays else []
    return gather(folder, "images", planes, notes)


def _bulk(entries: list[Path]) -> list[Path]:
    """Of files that are not numbered, those of the kind that takes up the most room."""
    sizes: Counter[str] = Counter()
    for entry in entries:
        if entry.suffix.lower() in (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, *VENDORS) and entry.is_file():
            sizes[entry.suffix.lower()] += entry.stat().st_size
    kinds = [suffix for suffix, _ in sizes.most_common(1)]
    return [entry for entry in entries if entry.suffix.lower() in kinds]


def _open_loose(folder: Path, reading: Reading, files: list[Path]) -> Movie:
    """Files without a common numbering are movies of their own, or else frames in name order."""
    largest_first = sorted(files, key=lambda file: -file.stat().st_size)
    if len(files) < 2 or _are_movies(largest_first, reading, numbered=False):
        return _side_by_side(folder, files, reading)
    names = NameReader(replace(reading, names="*"))
    return gather(folder, "images", names.main_series(files))


def _are_movies(files: list[Path], reading: Reading, numbered: bool) -> bool:
    """Whether each file has a time axis of its own, going by the first that can be read.

    The slices or pages of a numbered file belong to one time point, unless it says otherwise.
    """
    if files[0].suffix.lower() not in TIFF_SUFFIXES:
        return files[0].suffix.lower() not in IMAGE_SUFFIXES
    if reading.axes:
        return "T" in reading.axes.upper()
    from cytoloop.formats.movies.tiff import tiff_stacks  # slow to import

    for file in files:
        with suppress(Unreadable):
            stack = tiff_stacks(file)[0]
            return (stack if numbered else stack.as_movie(None)).size("T") > 1
    return False


def _side_by_side(folder: Path, files: list[Path], reading: Reading) -> Movie:
    movies: dict[str, Movie] = {}
    covered: set[Path] = set()
    for file in files:
        if file not in covered:
            movies[movie_name(file)] = movie = _attempt(_open_file, file, reading)
            covered |= movie.files
    return joined(folder, movies if len(movies) != 1 else {"": movie})
