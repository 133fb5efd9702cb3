"""Typed columns over one structured array, so that rows are copied, added and removed at once."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike


class Column:
    def __init__(self, dtype: DTypeLike = np.float32, *shape: int) -> None:
        self.dtype, self.shape = dtype, shape

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, table: "Table", owner: type) -> np.ndarray:
        # Kept on the instance, where later reads find it without calling this.
        view = table.__dict__[self.name] = table.rows[self.name]
        return view


class Table:
    """Subclasses declare `Column`s. Write into a column (`table.x[:] = ...`); never rebind it."""

    columns: ClassVar[dict[str, Column]]
    dtype: ClassVar[np.dtype]

    def __init_subclass__(cls) -> None:
        cls.columns = {name: each for name, each in vars(cls).items() if isinstance(each, Column)}
        cls.dtype = cls.dtype_with()

    def __init__(self, rows: np.ndarray | int = 0) -> None:
        """A table of these rows, or of so many rows of zeros."""
        self.rows = self._buffer = (
            rows if isinstance(rows, np.ndarray) else np.zeros(rows, self.dtype)
        )

    @classmethod
    def dtype_with(cls, **shapes: tuple[int, ...]) -> np.dtype:
        fields: Any = [(n, c.dtype, shapes.get(n, c.shape)) for n, c in cls.columns.items()]
        return np.dtype(fields, align=True)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.rows.take(rows))

    def put(self, rows: np.ndarray, others: Self) -> None:
        self.rows.put(rows, others.rows)

    def append(self, others: Self) -> None:
        count, total = len(self), len(self) + len(others)
        if total > len(self._buffer):
            self._buffer = np.zeros(total + total // 4 + 2, self.rows.dtype)
            _as_bytes(self._buffer)[:count] = _as_bytes(self.rows)
        _as_bytes(self._buffer)[count:total] = _as_bytes(others.rows)
        self._resize(total)

    def remove(self, rows: np.ndarray) -> None:
        """Fill these distinct rows with the last ones. Tables of one length stay aligned."""
        total = len(self) - len(rows)
        last = np.ones(len(self), bool)
        last[:total] = last[rows] = False
        self.rows.put(rows[rows < total], self.rows.take(last.nonzero()[0]))
        self._resize(total)

    def _resize(self, count: int) -> None:
        for name in self.columns.keys() & self.__dict__.keys():
            del self.__dict__[name]
        self.rows = self._buffer[:count]


def _as_bytes(rows: np.ndarray) -> np.ndarray:
    """NumPy copies structured rows field by field, which is many times slower."""
    return rows.view((np.void, rows.itemsize))
