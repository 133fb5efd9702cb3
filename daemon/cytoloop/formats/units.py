"""The units in which files state lengths and times."""

import math
import re

_PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3, "c": 0.01, "d": 0.1, "": 1}
_PREFIXES |= {"pico": 1e-12, "nano": 1e-9, "micro": 1e-6, "milli": 1e-3, "centi": 0.01, "deci": 0.1}
_PREFIXES |= {"da": 10, "h": 100, "hecto": 100, "k": 1e3, "kilo": 1e3}
_ESCAPE = re.compile(r"\\u([0-9a-f]{4})", re.IGNORECASE)  # ImageJ writes µm as \u00B5m


def _with_prefixes(size: float, *names: str) -> dict[str, float]:
    return {prefix + name: factor * size for prefix, factor in _PREFIXES.items() for name in names}


MICROMETRES = _with_prefixes(1e6, "m", "meter", "metre")
MICROMETRES |= {"micron": 1, "å": 1e-4, "angstrom": 1e-4}
SECONDS = _with_prefixes(1, "s", "sec", "second")
SECONDS |= {"m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
SECONDS |= {"d": 86400, "day": 86400}


def unit_size(unit: str | None, units: dict[str, float]) -> float:
    """A unit in micrometres or in seconds; 0 if it is unknown."""
    name = _ESCAPE.sub(lambda code: chr(int(code[1], 16)), unit or "").strip("() ").casefold()
    return units.get(name) or units.get(name.removesuffix("s"), 0)


def in_units(value: float | str | None, unit: str, units: dict[str, float]) -> float | None:
    """Convert a positive quantity from metadata, or give None if it is absent or has no unit."""
    converted = float(value or 0) * unit_size(unit, units)
    return float(f"{converted:.7g}") if 0 < converted < math.inf else None


def micrometres(value: float | str | None, unit: str) -> float | None:
    return in_units(value, unit, MICROMETRES)


def evenly_spaced(count: int, step: float | None, first: float = 0.0) -> tuple[float, ...]:
    """The z of each slice, where a file states only the step between them."""
    return tuple(round(first + index * step, 4) + 0.0 for index in range(count)) if step else ()
