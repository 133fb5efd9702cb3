"""Features whose libraries are installed on request."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import requires


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import within the block into a message that says what to install."""
    try:
        yield
    except ModuleNotFoundError as missing:
        # Naming the libraries themselves works wherever cytoloop was installed from.
        declared = (line.partition(";") for line in requires("cytoloop") or ())
        libraries = " ".join(f'"{name}"' for name, _, marker in declared if repr(extra) in marker)
        raise ValueError(
            f"{purpose} needs cytoloop's extra {extra!r}: pip install {libraries}"
        ) from missing
