"""One array of the saved lines, each with the folder that it came from."""

from __future__ import annotations

from collections.abc import Sequence

from ...results.records import to_json
from ...results.saved import Saved


def render(saved: Sequence[Saved]) -> str:
    lines = [
        to_json({**vars(line), "run": str(one.folder)})
        for one in saved
        for line in (*one.records, *(one.comparisons or ()))
    ]
    return "[\n" + ",\n".join(lines) + "\n]\n"
