"""Tables as people save them, from a spreadsheet, Fiji or a text editor."""

import csv
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

SEPARATORS = ",;\t|"
HEADER_LINES = 100  # how far down titles and comments may push the header
_AMBIGUOUS = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([., '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_COMMA_FRACTION = re.compile(r"-?[\d.]+,\d+")
_BLANKS = {"", "na", "n/a", "nan", "null", "none", "#n/a"}


@dataclass(frozen=True)
class Layout:
    separator: str
    header_line: int  # counted from 0
    headings: list[str]  # stripped and in lower case
    spelled: list[str]  # as in the file
    decimal: str  # a point or a comma


@dataclass(frozen=True, slots=True)
class Row:
    where: str
    values: dict[str, str]
    decimal: str

    def __contains__(self, name: str) -> bool:
        """Whether the column has a value here, rather than a blank or a word for one."""
        return self.values.get(name, "").lower() not in _BLANKS

    def text(self, name: str) -> str | None:
        return self.values.get(name) or None

    def number(self, name: str) -> float:
        text = self.values.get(name, "")
        try:
            number = float(text) if self.decimal == "." else self._respelled(name, text)
        except ValueError:
            number = self._respelled(name, text)
        if not math.isfinite(number):
            raise ValueError(f"{self.where}: {name} must be a number, not {text!r}")
        return number

    def integer(self, name: str) -> int:
        if not (number := self.number(name)).is_integer():
            raise ValueError(f"{self.where}: {name} must be a whole number, not {number:g}")
        return int(number)

    def _respelled(self, name: str, text: str) -> float:
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
        text = text.removesuffix("px").strip()
        if doubt := _AMBIGUOUS.fullmatch(text):
            if doubt[1] != self.decimal:
                raise ValueError(
                    f"{self.where}: {name} {text!r} could be thousands or a fraction; "
                    "save the table without thousands separators"
                )
        elif grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        try:
            return float(text.replace(",", "."))
        except ValueError:
            return math.nan


def find_layout(path: Path, *wanted: Collection[str]) -> Layout:
    """Find the header: the first row that has every heading of one of the `wanted` sets."""
    with _opened(path) as file:
        lines = list(islice(file, HEADER_LINES))
        for number, line in enumerate(lines):
            for separator in SEPARATORS:
                spelled = [cell.strip() for cell in next(_cells([line], separator), [])]
                headings = [_heading(cell) for cell in spelled]
                if any(set(names) <= set(headings) for names in wanted):
                    decimal = _decimal(lines[number + 1 :], separator)
                    return Layout(separator, number, headings, spelled, decimal)
    first = next((line.strip() for line in lines if line.strip()), "")
    found = f"it starts {first[:80]!r}" if first else "it is empty"
    raise ValueError(f"{path} needs a header row with {', '.join(wanted[0])}; {found}")


def read_sheet(path: Path, *wanted: Collection[str]) -> Iterator[Row]:
    """Give the rows under the header, less empty ones, comments and repeats of the header."""
    layout = find_layout(path, *wanted)
    named = [heading for heading in layout.headings if heading]
    if len(set(named)) < len(named):
        raise ValueError(f"{path} has two columns headed {max(named, key=named.count)!r}")
    with _opened(path) as file:
        rows = _cells(islice(file, layout.header_line + 1, None), layout.separator)
        for row in rows:
            cells = [cell.strip() for cell in row]
            comment = cells[:1] and cells[0].startswith("#") and len(cells) < len(named)
            if not any(cells) or comment or cells == layout.spelled:
                continue
            where = f"{path}, line {layout.header_line + 1 + rows.line_num}"
            if any(cells[len(layout.headings) :]):
                raise ValueError(f"{where} has more values than there are headings")
            yield Row(where, dict(zip(layout.headings, cells, strict=False)), layout.decimal)


def _decimal(lines: list[str], separator: str) -> str:
    """Spreadsheets separate with semicolons just where 1,234 is a fraction."""
    cells = (cell.strip() for row in _cells(lines, separator) for cell in row)
    fractions = filter(_COMMA_FRACTION.fullmatch, cells)
    return "," if any(separator == ";" or not _AMBIGUOUS.fullmatch(f) for f in fractions) else "."


def _heading(text: str) -> str:
    """`X (px)` and ` x ` are both `x`."""
    plain = unicodedata.normalize("NFKC", text).lower()
    return re.sub(r"[ _]*[(\[ _](px|pixels?)[)\]]?$", "", plain).strip()


def _cells(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise ValueError(f"{path} is not a table: {error}") from None
