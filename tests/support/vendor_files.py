"""The smallest files that the makers' formats allow, laid out as their programs write them."""

import struct
from datetime import datetime, timedelta

import imagecodecs
import numpy as np
import tifffile

START = datetime(2024, 3, 5, 12)


def _variant(name, value):
    """One item of Nikon's binary metadata: a number, a text, or a level of further items."""
    name = (name + "\0").encode("utf-16-le")

    def head(kind):
        return bytes([kind, len(name) // 2]) + name

    if isinstance(value, dict):
        items = b"".join(_variant(*item) for item in value.items())
        length = len(head(11)) + 12 + len(items)
        return head(11) + struct.pack("<IQ", len(value), length) + items + bytes(8 * len(value))
    if isinstance(value, str):
        return head(8) + (value + "\0").encode("utf-16-le")
    kind, code = {bool: (1, "?"), int: (3, "I"), float: (6, "d")}[type(value)]
    return head(kind) + struct.pack("<" + code, value)


def write_nd2(path, pixels, positions, channels, taken=None):
    """`pixels` is TPZCYX, at 0.5 µm. Plane n is taken at n seconds, and only the first `taken`."""
    times, _, depth, count, height, width = pixels.shape
    planes = pixels.reshape(-1, count, height, width)[:taken]
    points = {f"p{n}": {"dPosName": name} for n, name in enumerate(positions)}
    loop = {"eType": 4, "uLoopPars": {"uiCount": depth, "dZStep": 2.0}}
    loop = {"eType": 2, "uLoopPars": {"Points": points}, "ppNextLevelEx": {"a": loop}}
    period = {"uiCount": times, "dStart": 0.0, "dPeriod": 1.0, "dDuration": 0.0}
    loop = {"eType": 1, "uLoopPars": period, "ppNextLevelEx": {"a": loop}}
    attributes = {"uiWidth": width, "uiHeight": height, "uiWidthBytes": width * count * 2}
    attributes |= {"uiComp": count, "uiBpcInMemory": 16, "uiBpcSignificant": 16}
    attributes |= {"uiSequenceCount": len(planes)}
    probe = {"pFluorescentProbe": {"m_sName": ""}}
    named = {f"a{n}": {"sDescription": name} | probe for n, name in enumerate(channels)}
    picture = {"bCalibrated": True, "dCalibration": 0.5}
    picture |= {"sPicturePlanes": {"uiCount": count, "sPlaneNew": named}}
    chunks = {
        b"ImageAttributesLV!": _variant("SLxImageAttributes", attributes),
        b"ImageMetadataLV!": _variant("SLxExperiment", loop),
        b"ImageMetadataSeqLV|0!": _variant("SLxPictureMetadata", picture),
        b"CustomData|AcqTimesCache!": (np.arange(len(planes)) * 1000.0).tobytes(),
    }
    for number, plane in enumerate(planes):
        chunks[b"ImageDataSeq|%d!" % number] = bytes(8) + plane.transpose(1, 2, 0).tobytes()

    def chunk(name, data, room=4072):
        return struct.pack("<IIQ", 0x0ABECEDA, room, len(data)) + name.ljust(room, b"\0") + data

    data, index = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"), 32), b""
    for name, content in chunks.items():
        index += name + struct.pack("<QQ", len(data), len(content))
        data += chunk(name, content)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(data))
    path.write_bytes(data + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index))


def write_czi(path, tiles, scenes, channels, zstd=False):
    """`tiles` pairs each 16-bit image with its start along each dimension. T counts minutes."""

    def segment(name, content):
        return struct.pack("<16sqq", name, len(content), len(content)) + content

    data, entries = b"", []
    for pixels, at in tiles:
        sizes = dict(zip("YX", pixels.shape, strict=True))
        at = {"X": at.get("X", 0), "Y": at.get("Y", 0)} | at
        entry = struct.pack("<2siqii6xi", b"DV", 1, 112 + len(data), 0, 6 * zstd, len(at))
        for axis, start in at.items():
            entry += struct.pack("<4siifi", axis.encode(), start, sizes.get(axis, 1), 0, 0)
        taken = START + timedelta(seconds=60 * at.get("T", 0))
        tags = f"<AcquisitionTime>{taken.isoformat()}.1234567Z</AcquisitionTime>".encode()
        stored = pixels.tobytes()
        if zstd:
            stored = b"\3\1\1" + imagecodecs.zstd_encode(stored[::2] + stored[1::2])
        lengths = struct.pack("<iiq", len(tags), 0, len(stored))
        data += segment(b"ZISRAWSUBBLOCK", lengths + entry.ljust(240, b"\0") + tags + stored)
        entries.append(entry)
    xml = (
        "<ImageDocument><Metadata><Information><Image><Dimensions><Channels>"
        + "".join(f'<Channel Name="{name}"/>' for name in channels)
        + "</Channels><S><Scenes>"
        + "".join(f'<Scene Index="{n}" Name="{name}"/>' for n, name in enumerate(scenes))
        + "</Scenes></S></Dimensions></Image></Information><Scaling><Items>"
        + "".join(f'<Distance Id="{axis}"><Value>5E-07</Value></Distance>' for axis in "XYZ")
        + "</Items></Scaling></Metadata></ImageDocument>"
    ).encode()
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    places = 112 + len(data), 112 + len(data) + len(directory)
    header = segment(b"ZISRAWFILE", struct.pack("<ii44xqq12x", 1, 0, *places))
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    path.write_bytes(header + data + directory + metadata)


def write_lif(path, images):
    """`images` gives each name its axes and 16-bit pixels. Steps are 0.5 µm and 30 s."""

    def text(string):
        return struct.pack("<BI", 0x2A, len(string)) + string.encode("utf-16-le")

    elements, blocks = "", b""
    for name, (axes, pixels) in images.items():
        channels = dimensions = ""
        for axis, size, stride in zip(axes, pixels.shape, pixels.strides, strict=True):
            if axis == "C":
                channels = "".join(
                    f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" Min="0" '
                    f'NameOfMeasuredQuantity="" Max="1" Unit="" LUTName="{colour}" '
                    f'IsLUTInverted="0" BytesInc="{n * stride}" BitInc="0"/>'
                    for n, colour in enumerate(["Green", "Red"][:size])
                )
                continue
            dimensions += (
                f'<DimensionDescription DimID="{" XYZT     M".index(axis)}" Origin="0" Unit="" '
                f'NumberOfElements="{size}" Length="{(size - 1) * (30 if axis == "T" else 5e-7)}" '
                f'BytesInc="{stride}" BitInc="0"/>'
            )
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
            f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{pixels.nbytes}" MemoryBlockID="{name}"/></Element>'
        )
        blocks += struct.pack("<IIBQ", 0x70, 0, 0x2A, pixels.nbytes) + text(name) + pixels.tobytes()
    xml = text(
        '<LMSDataContainerHeader Version="2"><Element Name="project">'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    path.write_bytes(struct.pack("<II", 0x70, len(xml)) + xml + blocks)


def write_lsm(path, pixels, times):
    """`pixels` is TYX, at 0.5 µm. A thumbnail follows each page."""
    info = np.zeros(1, tifffile.TIFF.CZ_LSMINFO)
    info["MagicNumber"], info["StructureSize"], info["ScanType"] = 67127628, info.nbytes, 3
    info["DimensionTime"], info["DimensionY"], info["DimensionX"] = pixels.shape
    info["DimensionZ"] = info["DimensionChannels"] = 1
    info["VoxelSizeX"] = info["VoxelSizeY"] = 5e-7
    with tifffile.TiffWriter(path) as tiff:
        for number, frame in enumerate(pixels):
            tags = [] if number else [(34412, "B", info.nbytes, info.tobytes(), True)]
            tiff.write(frame, extratags=tags, metadata=None)
            tiff.write(frame[::2, ::2], subfiletype=1, metadata=None)
    data, blank = path.read_bytes(), info.tobytes()
    info["OffsetTimeStamps"] = len(data)
    stamps = struct.pack(f"<ii{len(times)}d", 8 + 8 * len(times), len(times), *times)
    path.write_bytes(data.replace(blank, info.tobytes()) + stamps)


def write_stk(path, pixels, seconds, step=0):
    """`pixels` is planes of 0.5 µm, `step` µm apart. Only the first has a page."""
    day = START.toordinal() + 1721424
    planes = [(step, 1, day, round(1000 * time) + 1, day, 1) for time in seconds]
    values = struct.pack("<III3s", 1, 2, 3, b"um\0")
    settings = struct.pack("<8I", 3, 1, 4, 0, 5, 0, 6, 0)
    tags = [(33628, "I", 8, settings), (33629, "2I", 3 * len(planes), np.ravel(planes).tolist())]
    tifffile.imwrite(path, pixels[0], metadata=None, extratags=tags)
    data = path.read_bytes() + pixels[1:].tobytes()
    at = len(data)
    data = data.replace(settings, struct.pack("<8I", 3, 1, 4, at, 5, at, 6, at + 8))
    for code, kind, count, stated in ((33628, 4, 8, 4), (33629, 5, 3 * len(planes), len(planes))):
        data = data.replace(*(struct.pack("<HHI", code, kind, n) for n in (count, stated)))
    path.write_bytes(data + values)


def write_metaseries(path, pixels, seconds=0, z=0, channel="", description=""):
    """One plane of 0.5 µm, as MetaMorph and MetaXpress save it."""
    properties = {
        "Description": description,
        "spatial-calibration-state": "on",
        "spatial-calibration-x": 0.5,
        "spatial-calibration-y": 0.5,
        "spatial-calibration-units": "um",
        "acquisition-time-local": f"{START + timedelta(seconds=seconds):%Y%m%d %H:%M:%S}.000",
        "z-position": z,
        "_IllumSetting_": channel,
    }
    xml = "".join(f'<prop id="{k}" type="string" value="{v}"/>' for k, v in properties.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    text = f"<MetaData>{xml}</MetaData>"
    tifffile.imwrite(path, pixels, description=text, software="MetaSeries", metadata=None)
