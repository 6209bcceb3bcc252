"""The functions of a granted mount. Paths are relative to the mount."""

from dataclasses import dataclass
from typing import Any, Literal

from ._host import Failure, call


@dataclass(frozen=True)
class Entry:
    """A file or directory in a mount."""

    path: str
    kind: Literal["file", "directory", "symlink", "other"]
    size: int


@dataclass(frozen=True)
class Listing:
    """The entries that a listing found; `truncated` where a limit cut it short."""

    entries: list[Entry]
    truncated: bool


@dataclass(frozen=True)
class Hit:
    """A line that a search found, counted from 1."""

    path: str
    line: int
    text: str


@dataclass(frozen=True)
class Hits:
    """The lines that a search found; `truncated` where a limit cut it short."""

    hits: list[Hit]
    truncated: bool


class FilesRead:
    _read: Any

    def read_bytes(self, path: str, offset: int = 0, length: int | None = None) -> bytes:
        """A whole file, or at most `length` bytes of it from `offset`."""
        return bytes(call(self._read.read, path, offset, length))

    def read_text(self, path: str) -> str:
        """A whole UTF-8 file, without its byte-order mark."""
        try:
            return self.read_bytes(path).decode().removeprefix("\ufeff")
        except UnicodeDecodeError:
            raise Failure("not_text", f"`{path}` is not UTF-8 text") from None

    def list(self, path: str = ".", glob: str | None = None) -> Listing:
        """The entries of a directory in name order, or with a glob, those that match it at any depth."""
        found = call(self._read.list, path, glob)
        return Listing([Entry(**vars(entry)) for entry in found.entries], found.truncated)

    def search(self, path: str, pattern: str, glob: str | None = None) -> Hits:
        """The lines that match a regular expression, in a file or the files below a directory."""
        found = call(self._read.search, path, pattern, glob)
        return Hits([Hit(**vars(hit)) for hit in found.hits], found.truncated)

    def stat(self, path: str) -> Entry:
        """The kind and size of what is at `path`."""
        return Entry(**vars(call(self._read.stat, path)))


class FilesWrite:
    _write: Any

    def write(self, path: str, contents: str | bytes) -> None:
        """Creates or replaces a whole file in one step, creating the directories above it."""
        call(self._write.write, path, contents.encode() if isinstance(contents, str) else contents)

    def remove(self, path: str) -> None:
        """Removes a file or an empty directory."""
        call(self._write.remove, path)
