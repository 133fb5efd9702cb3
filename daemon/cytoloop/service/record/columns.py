"""Lossless compression of many like JSON values, by turning them into columns.

Objects are split by key and arrays are laid end to end, until only scalars are left. Numbers with
few decimals become integers, are replaced by their differences where that shortens them, and are
split into planes of bytes for zlib. An outline's corner then takes about two bytes.
"""

import io
import itertools
import zlib
from collections.abc import Callable, Collection, Sequence
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

_FEW = 8  # values, which are left as they are
_MOST_DECIMALS = 12
_LARGEST = 2**52
_OWN_CODE = 128  # bytes in a plane, from which a Huffman code of its own pays


class _Node(Struct, array_like=True, tag=True):
    """How a column is stored. Its length is known to its parent."""


class Plain(_Node):
    values: Sequence[Any]


class Same(_Node):
    value: Any


class Numbers(_Node):
    decimals: int | None  # None for integers
    differences: int
    planes: int


class Objects(_Node):
    fields: dict[str, "Column"]


class Pairs(_Node):
    first: "Column"
    second: "Column"


class Arrays(_Node):
    lengths: "Column"
    items: "Column"


class Mixed(_Node):
    kinds: "Column"  # each value's index in `groups`
    groups: list["Column"]


Column = Plain | Same | Numbers | Objects | Pairs | Arrays | Mixed

_decode_parts = msgspec.msgpack.Decoder(tuple[int, bytes, bytes]).decode
_decode_layout = msgspec.json.Decoder(Column).decode


def pack(values: Sequence[Any], pause: Callable[[], None] = lambda: None) -> bytes:
    """`pause` is called between columns."""
    packer = _Packer(pause)
    layout = zlib.compress(msgspec.json.encode(packer.column(values)))
    return msgspec.msgpack.encode((len(values), layout, packer.finish()))


def unpack(packed: bytes, without: Collection[str] = ()) -> Sequence[Any]:
    """The values again, with None for the arrays under the keys in `without`."""
    count, layout, planes = _decode_parts(packed)
    unpacker = _Unpacker(io.BytesIO(zlib.decompress(planes)), without)
    return unpacker.values(_decode_layout(zlib.decompress(layout)), count)


class _Packer:
    def __init__(self, pause: Callable[[], None]) -> None:
        self._pause = pause
        self._zlib = zlib.compressobj(strategy=zlib.Z_RLE)
        self._planes = bytearray()

    def finish(self) -> bytes:
        return bytes(self._planes + self._zlib.flush())

    def column(self, values: Sequence[Any]) -> Column:
        types = set(map(type, values))
        if not values or (len(values) < _FEW and not types & {dict, list}):
            return Plain(values)
        if len(types) > 1:
            return self._mixed(values, list(map(type, values)))
        if dict in types:
            keys = list(map(tuple, values))
            if keys.count(keys[0]) < len(keys):
                return self._mixed(values, keys)
            return Objects(
                {key: self.column(list(map(itemgetter(key), values))) for key in keys[0]}
            )
        if list in types:
            lengths, items = list(map(len, values)), list(itertools.chain.from_iterable(values))
            if lengths.count(2) == len(lengths):
                return Pairs(self.column(items[::2]), self.column(items[1::2]))
            return Arrays(self.column(lengths), self.column(items))
        if values.count(values[0]) == len(values):
            return Same(values[0])
        numbers = self._numbers(values, float in types) if types & {int, float} else None
        return numbers or Plain(values)

    def _mixed(self, values: Sequence[Any], kinds: Sequence[Any]) -> Mixed:
        groups: dict[Any, list[Any]] = {}
        for kind, value in zip(kinds, values, strict=True):
            groups.setdefault(kind, []).append(value)
        indices = {kind: index for index, kind in enumerate(groups)}
        order = self.column([indices[kind] for kind in kinds])
        return Mixed(order, [self.column(group) for group in groups.values()])

    def _numbers(self, values: Sequence[Any], fractional: bool) -> Numbers | None:
        self._pause()
        array = np.array(values, float)
        largest = np.abs(array).max()
        for decimals in range(_MOST_DECIMALS + 1):
            if largest >= _LARGEST / 10**decimals:
                return None
            whole = np.rint(array * 10**decimals)
            if np.array_equal(whole / 10**decimals, array):
                break
        else:
            return None
        orders = [whole.astype(np.int64)]
        for _ in range(2):
            orders.append(np.diff(orders[-1], prepend=0))
        differences = int(np.log1p(np.abs(orders)).sum(1).argmin())
        signed = orders[differences]
        unsigned = ((signed << 1) ^ (signed >> 63)).astype("<u8")  # 0, -1, 1, -2 as 0, 1, 2, 3
        planes = (int(unsigned.max()).bit_length() + 7) // 8
        for plane in unsigned.view(np.uint8).reshape(-1, 8).T[:planes]:
            self._planes += self._zlib.compress(plane.tobytes())
            if len(plane) >= _OWN_CODE:
                self._planes += self._zlib.flush(zlib.Z_BLOCK)
        return Numbers(decimals if fractional else None, differences, planes)


class _Unpacker:
    def __init__(self, planes: io.BytesIO, without: Collection[str]) -> None:
        self._planes = planes
        self._without = without

    def values(self, column: Column, count: int, wanted: bool = True) -> Sequence[Any]:
        """A column that is not `wanted` is only read past."""
        match column:
            case Plain():
                return column.values
            case Same():
                return [column.value] * count
            case Numbers():
                array = self._numbers(column, count)
                return array.tolist() if wanted else ()
            case Objects():
                rows: list[dict[str, Any]] = [{} for _ in range(count)]
                for key, field in column.fields.items():
                    left_out = key in self._without and _holds_arrays(field)
                    values = self.values(field, count, not left_out)
                    for row, value in zip(
                        rows, [None] * count if left_out else values, strict=True
                    ):
                        row[key] = value
                return rows
            case Pairs():
                sides = [self.values(side, count, wanted) for side in (column.first, column.second)]
                return list(map(list, zip(*sides, strict=True))) if wanted else ()
            case Arrays():
                ends = [0, *itertools.accumulate(self.values(column.lengths, count))]
                items = self.values(column.items, ends[-1], wanted)
                return [items[start:end] for start, end in itertools.pairwise(ends)]
            case Mixed():
                kinds = self.values(column.kinds, count)
                groups = [
                    iter(self.values(group, kinds.count(index), wanted))
                    for index, group in enumerate(column.groups)
                ]
                return [next(groups[kind]) for kind in kinds] if wanted else ()

    def _numbers(self, column: Numbers, count: int) -> np.ndarray:
        planes = np.frombuffer(self._planes.read(column.planes * count), np.uint8)
        octets = np.zeros((count, 8), np.uint8)
        octets[:, : column.planes] = planes.reshape(-1, count).T
        unsigned = octets.view("<i8").ravel()
        array = (unsigned >> 1) ^ -(unsigned & 1)
        for _ in range(column.differences):
            array = array.cumsum()
        return array if column.decimals is None else array / 10**column.decimals


def _holds_arrays(column: Column) -> bool:
    groups = column.groups if isinstance(column, Mixed) else [column]
    return any(isinstance(group, Arrays) for group in groups)
