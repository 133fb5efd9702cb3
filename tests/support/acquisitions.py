"""Files laid out as Micro-Manager writes them, image by image."""

import json
import struct
from unittest.mock import patch

import cv2
import numpy as np
import tifffile

ALLOCATED = 2**23


def plane(value, shape=(24, 32)):
    """An image that tells which it is."""
    return np.full(shape, value, np.uint16)


def values(frames):
    """The value of each plane of each frame."""
    return [pixels[..., 0, 0].tolist() for pixels, _ in frames]


def save(folder, *names):
    """Each image holds its place in the list, from 1."""
    for value, name in enumerate(names, 1):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(path.suffix, plane(value).astype(np.uint8))[1].tobytes())
    return folder


def tags(t, c=0, z=0, position="Pos0"):
    return {
        "Frame": t,
        "ChannelIndex": c,
        "Slice": z,
        "PositionName": position,
        "ElapsedTime-ms": 2000.0 * t + c,
        "PixelSizeUm": 0.65,
        "XPositionUm": 100.0 + t,
        "YPositionUm": -50.0,
    }


class StackWriter:
    """An OME-TIFF stack: allocated ahead, each page followed by its pixels and then its tags."""

    def __init__(self, path, **summary):
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(summary).encode()
        self.end = 40 + len(text)
        with path.open("wb") as file:
            file.write(
                struct.pack("<4s9I", b"II*\0", self.end, 54773648, *[0] * 5, 2355492, len(text))
            )
            file.write(text)
            file.truncate(ALLOCATED)

    def write(self, pixels, tags, share=1.0):
        """Write an image, or the first `share` of it, to be written again in full."""
        text = json.dumps(tags).encode()
        start = self.end + 2 + 12 * 7 + 4
        entries = [
            *((256, 4, 1, pixels.shape[1]), (257, 4, 1, pixels.shape[0]), (258, 3, 1, 16)),
            *((259, 3, 1, 1), (273, 4, 1, start), (279, 4, 1, pixels.nbytes)),
            (51123, 2, len(text), start + pixels.nbytes),
        ]
        following = start + pixels.nbytes + len(text)
        page = struct.pack("<H", 7) + b"".join(struct.pack("<HHII", *e) for e in entries)
        data = page + struct.pack("<I", following) + pixels.tobytes() + text
        with self.path.open("r+b") as file:
            file.seek(self.end)
            file.write(data[: round(share * len(data))])
        if share == 1:
            self.end = following


def write_separate(folder, pixels, t, c=0, z=0, p=0, channels=("Phase", "GFP")):
    position = folder / f"Pos{p}"
    position.mkdir(parents=True, exist_ok=True)
    summary = {"ChNames": channels, "Channels": len(channels), "Slices": 1}
    (position / "metadata.txt").write_text('{\n"Summary": ' + json.dumps(summary) + ",\n")
    path = position / f"img_channel{c:03}_position{p:03}_time{t:09}_z{z:03}.tif"
    tifffile.imwrite(path, pixels, imagej=True, metadata={"Info": json.dumps(tags(t, c, z))})
    return path


class NDTiffWriter:
    """The real Python writer, allocating megabytes instead of 4 GB."""

    def __init__(self, folder):
        from ndstorage import NDTiffDataset

        folder.mkdir(parents=True, exist_ok=True)
        self.dataset = NDTiffDataset(str(folder), summary_metadata={"Prefix": "a"}, writable=True)

    def write(self, pixels, tagged=True, **axes):
        metadata = {"ElapsedTime-ms": 500 * axes["time"]} | ({"Axes": axes} if tagged else {})
        with patch("ndstorage.ndtiff_file.MAX_FILE_SIZE", ALLOCATED):
            self.dataset.put_image(axes, pixels, metadata)

    def finish(self):
        self.dataset.finish()
        self.dataset.close()
