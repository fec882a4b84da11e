"""A text file's content, whatever its compression, its charset and its line endings."""

import bz2
import codecs
import gzip
import io
import lzma
import mmap
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from jaxts.data.dataset import listed
from jaxts.data.faults import blamed_on
from jaxts.data.layouts import check_loaded_size
from jaxts.errors import InputError

MAX_UNPACKED_BYTES = 2**31
ANY_TEXT = (".txt", ".list", ".lst", ".dat", ".data", ".test", "")
_PIECE_BYTES, _LARGE_BYTES = 2**16, 2**22
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_CHARSETS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # a table has too few letters to tell more


class Text(NamedTuple):
    path: Path
    content: bytes | mmap.mmap  # UTF-8, with lines that end in \n
    notes: tuple[str, ...] = ()
    is_as_stored: bool = False  # but for its line endings

    @property
    def is_table(self) -> bool:
        """By its name, so that its cells are quoted as in a CSV."""
        return plain_suffix(self.path) not in ANY_TEXT

    def noted(self, note: str) -> "Text":
        return self._replace(notes=(*self.notes, f"{self.path}: {note}"))

    def occurrences(self, character: str, start: int) -> int:
        return sum(piece.count(character.encode()) for piece in _pieces(self.content, start))

    def numbered_lines(self) -> Iterator[tuple[int, str]]:
        """Those that are not blank, stripped."""
        lines = (line[0].decode().strip() for line in re.finditer(rb".*\n?", self.content))
        return ((number, line) for number, line in enumerate(lines, 1) if line)


def read_text(path: Path, charset: str | None = None) -> Text:
    """`charset` is the one that the user names. Only a file's byte-order mark overrules it."""
    with blamed_on(path, f"text in {charset}" if charset else "text"):
        check_loaded_size(str(path), size := path.stat().st_size)
        if size > _LARGE_BYTES and not charset and path.suffix.lower() not in _OPENERS:
            with path.open("rb") as file:  # a copy in memory would add a quarter to the time
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if all(p.isascii() and b"\r" not in p and b"\0" not in p for p in _pieces(mapped)):
                return Text(path, mapped, is_as_stored=True)
        content, notes = _as_utf_8(path, stored := _unpacked(path), charset)
    if b"\0" in content:
        raise InputError(f"{path}: is not text, as it holds NUL bytes; for UTF-16, give --charset")
    is_as_stored = path.suffix.lower() not in _OPENERS and content == stored
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return Text(path, content, notes, is_as_stored)


def _pieces(content: bytes | mmap.mmap, start: int = 0) -> Iterator[bytes]:
    return (content[at : at + _PIECE_BYTES] for at in range(start, len(content), _PIECE_BYTES))


def _as_utf_8(path: Path, stored: bytes, charset: str | None) -> tuple[bytes, tuple[str, ...]]:
    if charset and not stored.startswith(_BYTE_ORDER_MARKS):
        return stored.decode(charset).encode(), ()
    if stored.isascii():
        return stored, ()
    from charset_normalizer import from_bytes

    # A table is no prose, so the first charset that decodes it wins, however messy it looks.
    first_fit: Any = {"steps": 1, "chunk_size": 1, "preemptive_behaviour": False}
    if (found := from_bytes(stored, cp_isolation=_CHARSETS, **first_fit).best()) is None:
        raise InputError(f"{path}: is not text in UTF-8, UTF-16 or Windows-1252; give --charset")
    if found.encoding != "cp1252":
        return str(found).encode(), ()
    example = listed(re.findall(r"[^\0-\x7f].{0,11}", str(found))[:1])
    note = f"{path}: read as Windows-1252, as in {example}; if that is garbled, give --charset"
    return str(found).encode(), (note,)


def plain_suffix(path: Path) -> str:
    """In lower case, and without that of any compression."""
    return (Path(path.stem) if path.suffix.lower() in _OPENERS else path).suffix.lower()


def check_unpacked_size(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path}: expands past the limit of {MAX_UNPACKED_BYTES // 2**30} GiB for a compressed "
            "file; save it as a plain .csv or as Parquet"
        )


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        files = (info for info in archive.infolist() if not info.is_dir())
        members = [info for info in files if not Path(info.filename).name.startswith(".")]
        if len(members) != 1:
            held = listed([member.filename for member in members], 3)
            raise InputError(f"{path}: must hold one table, but holds {held}; unpack it")
        return archive.open(members[0])  # which keeps the file open until it is closed itself


_OPENERS: Any = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}


def _unpacked(path: Path) -> bytes:
    if not (opener := _OPENERS.get(path.suffix.lower())):
        return path.read_bytes()
    with opener(path) as file, io.BytesIO() as whole:
        while whole.write(file.read(2**24)):
            check_unpacked_size(path, whole.tell())
        return whole.getvalue()
