"""The units in which files state lengths and times."""

import math

MICROMETRES = {"pm": 1e-6, "picometer": 1e-6, "å": 1e-4, "angstrom": 1e-4}
MICROMETRES |= {"nm": 1e-3, "nanometer": 1e-3, "mm": 1e3, "millimeter": 1e3}
MICROMETRES |= {"cm": 1e4, "centimeter": 1e4, "m": 1e6, "meter": 1e6}
MICROMETRES |= dict.fromkeys(("um", "µm", "μm", "\\u00b5m", "micron", "microns", "micrometer"), 1)
SECONDS = {"ns": 1e-9, "nanosecond": 1e-9, "us": 1e-6, "µs": 1e-6, "microsecond": 1e-6}
SECONDS |= dict.fromkeys(("ms", "msec", "millisecond"), 1e-3)
SECONDS |= dict.fromkeys(("s", "sec", "second"), 1)
SECONDS |= dict.fromkeys(("m", "min", "minute"), 60)
SECONDS |= dict.fromkeys(("h", "hr", "hour"), 3600)
SECONDS |= dict.fromkeys(("d", "day"), 86400)


def unit_size(unit: str, units: dict[str, float]) -> float:
    """A unit in micrometres or in seconds; 0 if it is unknown."""
    name = unit.strip().lower().replace("metre", "meter")
    return units.get(name) or units.get(name.removesuffix("s"), 0)


def in_units(value: float | str | None, unit: str, units: dict[str, float]) -> float | None:
    """Convert a positive quantity from metadata, or give None if it is absent or has no unit."""
    converted = float(value or 0) * unit_size(unit, units)
    return float(f"{converted:.7g}") if 0 < converted < math.inf else None


def micrometres(value: float | str | None, unit: str) -> float | None:
    return in_units(value, unit, MICROMETRES)


def evenly_spaced(count: int, step: float | None) -> tuple[float, ...]:
    """The z of each slice, from the first, where a file states only the step between them."""
    return tuple(round(index * step, 4) + 0.0 for index in range(count)) if step else ()
