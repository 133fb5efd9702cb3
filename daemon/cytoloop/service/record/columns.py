"""Lossless compression of many like JSON values, by turning them into columns.

Objects are split by key and arrays are laid end to end, until only scalars are left. Numbers with
few decimals become integers, are replaced by their differences where that shortens them, and are
split into planes of bytes for zlib. An outline's corner then takes under two bytes.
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


class Integers(Struct, array_like=True):
    differences: int
    median: int  # of the differences, from each of which it is subtracted
    planes: int


class Numbers(_Node):
    """In arrays, steps are kept apart from first items, as the jump between two arrays is large."""

    decimals: int | None  # None for integers
    values: Integers  # in arrays, only the first of each
    steps: Integers | None = None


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

    def column(self, values: Sequence[Any], firsts: np.ndarray | None = None) -> Column:
        """`firsts` says where each array begins, if the values are the items of arrays."""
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
                return Pairs(self.column(items[::2], firsts), self.column(items[1::2], firsts))
            return Arrays(self.column(lengths), self.column(items, _firsts(lengths)))
        if values.count(values[0]) == len(values):
            return Same(values[0])
        numbers = self._numbers(values, firsts) if types & {int, float} else None
        return numbers or Plain(values)

    def _mixed(self, values: Sequence[Any], kinds: Sequence[Any]) -> Mixed:
        groups: dict[Any, list[Any]] = {}
        for kind, value in zip(kinds, values, strict=True):
            groups.setdefault(kind, []).append(value)
        indices = {kind: index for index, kind in enumerate(groups)}
        order = self.column([indices[kind] for kind in kinds])
        return Mixed(order, [self.column(group) for group in groups.values()])

    def _numbers(self, values: Sequence[Any], firsts: np.ndarray | None) -> Numbers | None:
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
        integers, scale = whole.astype(np.int64), decimals if type(values[0]) is float else None
        if firsts is None or len(firsts) == len(values):
            return Numbers(scale, self._integers(integers))
        steps = np.delete(np.diff(integers, prepend=0), firsts)
        return Numbers(scale, self._integers(integers[firsts]), self._integers(steps))

    def _integers(self, integers: np.ndarray) -> Integers:
        orders = np.tile(integers, (3, 1))
        orders[1:, 1:] -= integers[:-1]
        orders[2, 1:] -= orders[1, :-1]
        medians = np.partition(orders, middle := len(integers) // 2)[:, middle]
        orders -= medians[:, None]
        differences = int(np.log1p(np.abs(orders)).sum(1).argmin())
        signed = orders[differences]
        unsigned = ((signed << 1) ^ (signed >> 63)).astype("<u8")  # 0, -1, 1, -2 as 0, 1, 2, 3
        planes = (int(unsigned.max()).bit_length() + 7) // 8
        for plane in unsigned.view(np.uint8).reshape(-1, 8).T[:planes]:
            self._planes += self._zlib.compress(plane.tobytes())
            if len(plane) >= _OWN_CODE:
                self._planes += self._zlib.flush(zlib.Z_BLOCK)
        return Integers(differences, int(medians[differences]), planes)


class _Unpacker:
    def __init__(self, planes: io.BytesIO, without: Collection[str]) -> None:
        self._planes = planes
        self._without = without

    def values(
        self, column: Column, count: int, wanted: bool = True, firsts: np.ndarray | None = None
    ) -> Sequence[Any]:
        """A column that is not `wanted` is only read past."""
        match column:
            case Plain():
                return column.values
            case Same():
                return [column.value] * count
            case Numbers():
                array = self._numbers(column, count, firsts)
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
                first = self.values(column.first, count, wanted, firsts)
                second = self.values(column.second, count, wanted, firsts)
                return list(map(list, zip(first, second, strict=True))) if wanted else ()
            case Arrays():
                lengths = self.values(column.lengths, count)
                ends = [0, *itertools.accumulate(lengths)]
                items = self.values(column.items, ends[-1], wanted, _firsts(lengths))
                return [items[start:end] for start, end in itertools.pairwise(ends)]
            case Mixed():
                kinds = self.values(column.kinds, count)
                groups = [
                    iter(self.values(group, kinds.count(index), wanted))
                    for index, group in enumerate(column.groups)
                ]
                return [next(groups[kind]) for kind in kinds] if wanted else ()

    def _numbers(self, column: Numbers, count: int, firsts: np.ndarray | None) -> np.ndarray:
        if column.steps is None or firsts is None:
            array = self._integers(column.values, count)
        else:
            starts = self._integers(column.values, len(firsts))
            steps = self._integers(column.steps, count - len(firsts))
            array = np.insert(steps, firsts - np.arange(len(firsts)), 0).cumsum()
            array += (starts - array[firsts]).repeat(np.diff(firsts, append=count))
        return array if column.decimals is None else array / 10**column.decimals

    def _integers(self, column: Integers, count: int) -> np.ndarray:
        planes = np.frombuffer(self._planes.read(column.planes * count), np.uint8)
        octets = np.zeros((count, 8), np.uint8)
        octets[:, : column.planes] = planes.reshape(-1, count).T
        unsigned = octets.view("<i8").ravel()
        array = ((unsigned >> 1) ^ -(unsigned & 1)) + column.median
        for _ in range(column.differences):
            array = array.cumsum()
        return array


def _firsts(lengths: Sequence[int]) -> np.ndarray:
    """Where each array that has items begins, when they are laid end to end."""
    sizes = np.array(lengths)
    return (sizes.cumsum() - sizes)[sizes > 0]


def _holds_arrays(column: Column) -> bool:
    groups = column.groups if isinstance(column, Mixed) else [column]
    return any(isinstance(group, Arrays) for group in groups)
