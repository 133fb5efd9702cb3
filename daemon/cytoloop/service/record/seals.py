"""Checksums that reveal damage to stored bytes, and repair it if only one byte has changed."""

import re
import zlib
from collections.abc import Callable, Iterator

SEAL_BYTES = 18  # a tab, CRC-32 and Adler-32 in hexadecimal, and a newline
_SEAL = re.compile(rb"\t[0-9a-f]{16}.", re.DOTALL)
_LINE_END = re.compile(rb"\n(?![0-9a-f]{0,16}\n)")  # and not a damaged byte of a seal
_MODULUS = 65521  # of Adler-32

Report = Callable[[str], None]


def seal(body: bytes) -> bytes:
    return b"%s\t%08x%08x\n" % (body, zlib.crc32(body), zlib.adler32(body))


def unseal(sealed: bytes, report: Report) -> bytes | None:
    """The body, or None if it is damaged beyond repair. Only a repair is reported."""
    body, crc, adler = sealed[:-SEAL_BYTES], sealed[-17:-9], sealed[-9:-1]
    if b"%08x" % zlib.crc32(body) == crc:
        return body
    # A changed byte of the body changes both sums, so if one holds, it is the seal that is damaged.
    whole = body if b"%08x" % zlib.adler32(body) == adler else _repaired(body, crc, adler)
    if whole is not None:
        report("a damaged byte was repaired")
    return whole


def unseal_lines(text: bytes, report: Report) -> Iterator[bytes]:
    """The lines of a journal. One without a seal, as in format 1, is given as it is.

    An unfinished last line is no loss: it was never answered.
    """
    start = 0
    for match in _SEAL.finditer(text):
        sealed, start = text[start : match.end()], match.end()
        if (body := unseal(sealed, report)) is not None:
            yield body
        else:
            yield from _salvaged(sealed[:-1] + b"\n", report)
    yield from _salvaged(text[start:], report)


def _salvaged(text: bytes, report: Report) -> Iterator[bytes]:
    for line in _LINE_END.split(text)[:-1]:
        if (body := unseal(line + b"\n", report)) is not None:
            yield body
        elif line.endswith(b"}"):
            yield line
        else:
            report("a damaged line is lost")


def _repaired(body: bytes, crc: bytes, adler: bytes) -> bytes | None:
    """A byte that is off by e, and k from the end, adds e and k * e to Adler-32's two sums."""
    try:
        wanted_crc, wanted = int(crc, 16), int(adler, 16)
    except ValueError:
        return None
    found = zlib.adler32(body)
    error = ((found & 0xFFFF) - (wanted & 0xFFFF) + 255) % _MODULUS - 255
    if not 0 < abs(error) <= 255:
        return None
    distance = ((found >> 16) - (wanted >> 16)) * pow(error, -1, _MODULUS) % _MODULUS
    for index in range(len(body) - (distance or _MODULUS), -1, -_MODULUS):
        trial = bytearray(body)
        trial[index] = (trial[index] - error) % 256
        if zlib.crc32(trial) == wanted_crc:
            return bytes(trial)
    return None
