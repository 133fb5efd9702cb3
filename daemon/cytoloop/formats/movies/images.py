"""Image files of every kind, and those of a folder."""

import os
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np
from natsort import natsort_keygen, ns

from cytoloop.formats.movies.hyperstack import Hyperstack, without_stills
from cytoloop.formats.movies.movie import FIRST_DATE, Frame, Reading, Unreadable
from cytoloop.formats.movies.tiff import tiff_stacks

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8", ".stk", ".lsm")
VENDORS = {".nd2": "nikon", ".czi": "zeiss", ".lif": "leica"}  # the module that reads each
STACK_SUFFIXES = (*TIFF_SUFFIXES, *VENDORS)
IMAGE_SUFFIXES = (*STACK_SUFFIXES, ".png", ".jpg", ".jpeg", ".bmp", ".pgm")

natural = natsort_keygen(alg=ns.IGNORECASE)


def visible_names(folder: Path) -> list[str]:
    """A folder's entries, less hidden ones such as the `._` twins that macOS leaves on a share."""
    return [name for name in os.listdir(folder) if not name.startswith((".", "~", "__MACOSX"))]  # noqa: PTH208


def image_files(folder: Path) -> list[Path]:
    """A folder's images in natural order: t1, t2, t10."""
    names = [name for name in visible_names(folder) if name.lower().endswith(IMAGE_SUFFIXES)]
    return [folder / name for name in sorted(names, key=natural)]


def read_image(path: Path) -> np.ndarray:
    """A file's pixels as they are stored, with any colours last and in RGB order."""
    stack = image_stack(path)
    return stack.read((slice(None),) * len(stack.shape))


def load_time_point(path: Path, reading: Reading) -> Frame:
    stack = image_stack(path).settled(reading)
    if stack.size("T") > 1 or stack.size("P") > 1:
        raise ValueError(f"{path} is a whole movie, not one time point; track it by its own name")
    pixels, header = stack.load()
    if (header.time or 0) < FIRST_DATE:  # every file of a series calls itself time 0
        header.time = None
    return pixels, header


def image_stack(path: Path) -> Hyperstack:
    first, *others = file_stacks(path, alone=True)
    if others:
        raise ValueError(f"{path} holds several positions; track it by its own name")
    return first


def file_stacks(path: Path, alone: bool = False) -> list[Hyperstack]:
    """A file's images, one for each position. `alone` ignores other files that it names."""
    suffix = path.suffix.lower()
    if suffix in VENDORS:
        reader = import_module(f"cytoloop.formats.movies.vendors.{VENDORS[suffix]}")
        return without_stills(reader.stacks(path))
    if suffix in (*TIFF_SUFFIXES, ".ome"):
        return without_stills(tiff_stacks(path, alone))
    pixels = _decode(path)
    return [Hyperstack(path, pixels.shape, "YXS"[: pixels.ndim], pixels.__getitem__)]


def _decode(path: Path) -> np.ndarray:
    try:
        # OpenCV cannot open every path name on Windows, and pads a JPEG that it finds cut short.
        data = np.fromfile(path, np.uint8)
        pixels = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if data.size else None
    except (OSError, cv2.error) as error:
        raise Unreadable(f"{path} cannot be read ({str(error).strip()})") from error
    if pixels is None:
        raise Unreadable(f"{path} is not a complete image")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels
