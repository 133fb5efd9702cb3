"""Telling what kind of movie a path is."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from cytoloop.formats.movies.ambiguity import check_time_folders
from cytoloop.formats.movies.hyperstack import Hyperstack
from cytoloop.formats.movies.images import (
    IMAGE_SUFFIXES,
    STACK_SUFFIXES,
    TIFF_SUFFIXES,
    file_stacks,
    natural,
    visible_names,
)
from cytoloop.formats.movies.micromanager import STACK_NAME, Acquisition, is_micromanager, is_stack
from cytoloop.formats.movies.movie import (
    Movie,
    Reading,
    Unreadable,
    distinct,
    in_time_order,
    joined,
    left_out,
)
from cytoloop.formats.movies.names import NameReader
from cytoloop.formats.movies.ome_zarr import is_zarr, zarr_stacks
from cytoloop.formats.movies.planes import gather
from cytoloop.formats.movies.plate_records import with_records
from cytoloop.formats.movies.vendors.metamorph import open_nd
from cytoloop.formats.movies.video import VIDEO_SUFFIXES, open_video
from cytoloop_client.messages import DEFAULT_STREAM
from cytoloop_client.text import listed

DEEPEST = 3  # levels of folders: a day's, an acquisition's, a position's
UNREAD_VENDORS = {
    suffix: vendor
    for vendor, suffixes in {
        "Zeiss": (".zvi",),
        "Leica": (".lof", ".xlef"),
        "Olympus": (".oib", ".oif", ".oir", ".vsi"),
        "Hamamatsu": (".dcimg", ".cxd"),
        "DeltaVision": (".dv", ".r3d"),
        "Imaris": (".ims",),
        "SlideBook": (".sld",),
    }.items()
    for suffix in suffixes
}
_MOVIE_SUFFIXES = (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, *UNREAD_VENDORS)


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
    return name.removesuffix(".ome").removesuffix(".companion")


def _why_empty(path: Path, reading: Reading) -> str:
    if reading.names:
        return f"{path} holds no images named {reading.names}"
    packed = any(path.glob("*.gz")) or any(path.glob("*.zip"))
    return f"{path} holds no images" + ("; unpack its compressed files first" if packed else "")


def _open_file(path: Path, reading: Reading) -> Movie:
    suffix = path.suffix.lower()
    if suffix in VIDEO_SUFFIXES:
        return open_video(path)
    if suffix == ".nd":
        return open_nd(path, reading)
    if suffix in TIFF_SUFFIXES and is_stack(path) and (movie := _open_stack(path)):
        return movie
    if suffix in (*IMAGE_SUFFIXES, ".ome"):
        kind = "TIFF" if suffix in (*TIFF_SUFFIXES, ".ome") else suffix[1:].upper()
        return _from_stacks(path, kind, file_stacks(path), reading)
    if vendor := UNREAD_VENDORS.get(suffix):
        raise ValueError(
            f"{path} is in {vendor}'s own format; convert it to OME-TIFF with Bio-Formats:"
            f' bfconvert "{path.name}" "{path.stem}.ome.tif", or in Fiji, Plugins > Bio-Formats'
        )
    if suffix in (".gz", ".zip"):
        raise ValueError(f"{path} is compressed; unpack it first")
    raise ValueError(
        f"{path} is not a kind of movie that can be read: give a folder of images, "
        "a TIFF, a Micro-Manager acquisition, OME-Zarr, ND2, CZI, LIF, LSM, ND, STK, AVI or MP4"
    )


def _from_stacks(path: Path, kind: str, stacks: list[Hyperstack], reading: Reading) -> Movie:
    names = distinct([stack.name for stack in stacks], "Pos") if len(stacks) > 1 else [""]
    movies = (stack.as_movie(reading).movie(kind) for stack in stacks)
    return joined(path, dict(zip(names, movies, strict=False)))


def _open_stack(path: Path) -> Movie:
    """One file of a Micro-Manager acquisition stands for its positions, in all their files."""
    acquisition = Acquisition(path.parent)
    ours = [path]
    if (prefix := _stack_prefix(path)) is not None:
        files = [path.parent / name for name in sorted(visible_names(path.parent), key=natural)]
        ours = [file for file in files if _stack_prefix(file) == prefix]
    planes = [plane for file in ours for plane in acquisition.new_planes(file)]
    streams = {plane.stream for plane in planes if plane.path.name == path.name}
    return gather(path, "Micro-Manager", [plane for plane in planes if plane.stream in streams])


def _stack_prefix(path: Path) -> str | None:
    return match["prefix"] if (match := STACK_NAME.fullmatch(path.name)) else None


def _open_folder(folder: Path, reading: Reading, depth: int) -> Movie:
    if is_zarr(folder):
        return _from_stacks(folder, "OME-Zarr", zarr_stacks(folder), reading)
    names = NameReader(folder, reading)
    entries = [folder / name for name in sorted(names.entries(), key=natural)]
    if not reading.names:
        if movie := _open_acquisition(folder, entries, depth):
            return movie
        if described := [entry for entry in entries if entry.suffix.lower() == ".nd"]:
            return _side_by_side(folder, described, reading)
    images = [entry for entry in entries if entry.suffix.lower() in IMAGE_SUFFIXES]
    if (found := _open_images(folder, names, images, reading)) is not None:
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
    if not reading.names:
        check_time_folders(folder, list(inner.values()))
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


def _open_images(
    folder: Path, names: NameReader, images: list[Path], reading: Reading
) -> Movie | None:
    """Open files that are movies of their own, or else the folder's numbered series."""
    stacks = [image for image in images if image.suffix.lower() in STACK_SUFFIXES]
    stacks = [stack for stack in stacks if not reading.names or names.read(stack)]
    most = len(stacks) > 1 and (reading.names or len(stacks) * 2 >= len(images))
    middle = len(stacks) // 2  # strays tend to sort first or last
    if most and _are_movies(stacks[middle:] + stacks[:middle], reading, numbered=True):
        return _side_by_side(folder, stacks, reading)
    if not (planes := names.main_series(images)):
        return None
    names.check(planes, whole=True)
    strays = sorted(stray.name for stray in set(images) - {plane.path for plane in planes})
    notes = left_out(strays)
    if maker := names.maker(planes):
        return gather(folder, maker, with_records(folder, maker, planes), notes, certain=True)
    return gather(folder, "images", planes, notes)


def _bulk(entries: list[Path]) -> list[Path]:
    """Of files that are not numbered, those of the kind that takes up the most room."""
    sizes: Counter[str] = Counter()
    for entry in entries:
        if entry.suffix.lower() in _MOVIE_SUFFIXES and entry.is_file():
            sizes[entry.suffix.lower()] += entry.stat().st_size
    kinds = [suffix for suffix, _ in sizes.most_common(1)]
    return [entry for entry in entries if entry.suffix.lower() in kinds]


def _open_loose(folder: Path, reading: Reading, files: list[Path]) -> Movie:
    """Files without a common numbering are movies of their own, or else frames in name order."""
    largest_first = sorted(files, key=lambda file: -file.stat().st_size)
    if len(files) < 2 or _are_movies(largest_first, reading, numbered=False):
        return _side_by_side(folder, files, reading)
    names = NameReader(folder, replace(reading, names="*"))
    return gather(folder, "images", names.main_series(files))


def _are_movies(files: list[Path], reading: Reading, numbered: bool) -> bool:
    """Whether each file has times, positions or further files, by the first that can be read.

    The slices or pages of a numbered file belong to one time point, unless it says otherwise.
    """
    if files[0].suffix.lower() not in STACK_SUFFIXES:
        return files[0].suffix.lower() not in IMAGE_SUFFIXES
    if reading.axes:
        return "T" in reading.axes.upper()
    for file in files:
        with suppress(Unreadable):
            stack, *others = file_stacks(file)
            if (others and not numbered) or (not others and len(stack.other_files) > 1):
                return True
            return (stack if numbered else stack.as_movie(reading)).size("T") > 1
    return False


def _side_by_side(folder: Path, files: list[Path], reading: Reading) -> Movie:
    movies: dict[str, Movie] = {}
    covered: set[Path] = set()
    for file in files:
        if file not in covered:
            within = file.relative_to(folder)
            name = within.with_name(movie_name(file)).as_posix()
            movie = _attempt(_open_file, file, reading)
            movies[within.as_posix() if name in movies else name] = movie
            covered |= movie.files
    return joined(folder, movies if len(movies) != 1 else {"": movie})
