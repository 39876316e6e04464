"""Collects what a cell's children print."""

from __future__ import annotations

from collections.abc import Callable

from ..masking import masked

KEPT_BYTES = 256 << 10  # at each end
_LONGEST_SECRET = 8 << 10


class Log:
    """A log of limited size. When there is too much, it keeps the start and the end."""

    def __init__(self) -> None:
        self._head, self._tail = bytearray(), bytearray()
        self._total = 0

    def write(self, data: bytes) -> None:
        self._total += len(data)
        room = KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-KEPT_BYTES]

    def note(self, text: str) -> None:
        """Adds a line of benchcell's own."""
        last = bytes((self._tail or self._head)[-1:])
        separator = "" if last in (b"", b"\n") else "\n"
        self.write(f"{separator}[benchcell] {text}\n".encode(errors="replace"))

    def text(self, mask: Callable[[str], str] = masked) -> str:
        """Returns the log without secrets. Pass `str` for a text that is parsed and not shown."""
        dropped = self._total - len(self._head) - len(self._tail)
        if not dropped:
            return mask((self._head + self._tail).decode(errors="replace"))
        # Part of a secret cannot be recognised, so the text on both sides of the cut goes too.
        head, tail = (mask(end.decode(errors="replace")) for end in (self._head, self._tail))
        dropped += len((head[-_LONGEST_SECRET:] + tail[:_LONGEST_SECRET]).encode())
        gap = f"\n[benchcell] {dropped:,} bytes left out\n"
        return head[:-_LONGEST_SECRET] + gap + tail[_LONGEST_SECRET:]

    def last_line(self) -> str:
        """Returns the last line that the last child printed, ignoring Python's crash report."""
        last_child = self.text().rpartition("[benchcell] ")[2].partition("\n")[2]
        lines = last_child.partition("Fatal Python error")[0].strip().splitlines()
        return lines[-1].strip()[-200:] if lines else ""
