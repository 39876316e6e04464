"""Collects what a cell's children print."""

from __future__ import annotations

KEPT_BYTES = 256 << 10  # at each end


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

    def text(self) -> str:
        dropped = self._total - len(self._head) - len(self._tail)
        gap = f"\n[benchcell] {dropped:,} bytes left out\n".encode() if dropped else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    def last_line(self) -> str:
        """Returns the last line that the last child printed, ignoring Python's crash report."""
        last_child = self.text().rpartition("[benchcell] ")[2].partition("\n")[2]
        lines = last_child.partition("Fatal Python error")[0].strip().splitlines()
        return lines[-1].strip()[-200:] if lines else ""
