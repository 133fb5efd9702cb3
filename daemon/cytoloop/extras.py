"""Features whose libraries are installed on request."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import within the block into a message that says what to install."""
    try:
        yield
    except ModuleNotFoundError as missing:
        raise ValueError(f'{purpose} needs: pip install "cytoloop[{extra}]"') from missing
