"""Reads what dynamo has done, without importing it. The names hold for torch 2.0 to 2.14."""

from __future__ import annotations

import logging
import re
import sys
from collections.abc import Mapping
from typing import Any

_LIMIT = re.compile(r"hit config\.(\w+) \((\d+)\)")


def counter(name: str) -> Mapping[str, int]:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    return counters.get(name, {})  # type: ignore[no-any-return]


def graphs() -> int:
    return counter("stats").get("unique_graphs", 0)


def compilations() -> int:
    return counter("frames").get("total", 0) + graphs()


def recompiles() -> int:
    failures = getattr(sys.modules.get("torch._dynamo.utils"), "guard_failures", {})
    frames = sys.modules.get("torch._dynamo.convert_frame")
    attempts = getattr(frames, "FRAME_COMPILE_COUNTER", None)
    if attempts is None:  # before 2.1
        return sum(len(failed) for failed in failures.values())
    return sum(count - 1 for count in attempts.values())


def last_failed_guard() -> str:
    failures = getattr(sys.modules.get("torch._dynamo.utils"), "guard_failures", {})
    reasons = [str(getattr(one, "reason", one)) for failed in failures.values() for one in failed]
    return (
        re.sub(r"^\d+/\d+: ", "", gist(reasons[-1]).partition("  #")[0]) if reasons else "unknown"
    )


def failed_frames() -> int:
    """Frames that dynamo gave up on and left to eager."""
    return counter("frames").get("total", 0) - counter("frames").get("ok", 0)


def gist(text: str) -> str:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    detail = next((line for line in lines if line.startswith("Explanation:")), "")
    return f"{lines[0] if lines else ''}{detail.replace('Explanation:', ':', 1)}"[:300]


def evidence() -> dict[str, Any]:
    breaks = counter("graph_break")
    return {
        "graphs": graphs(),
        "graph_breaks": sum(breaks.values()),
        "graph_break_reasons": sorted({gist(reason) for reason in breaks})[:50],
        "recompiles": recompiles(),
        "cache_hits": counter("inductor").get("fxgraph_cache_hit", 0),
    }


class LimitWatch(logging.Filter):
    """Dynamo's warning is the only sign, in every version, that it has stopped compiling."""

    def __init__(self) -> None:
        super().__init__()
        self._warned: str | None = None

    def attach(self) -> None:
        logging.getLogger("torch._dynamo.convert_frame").addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        text = record.getMessage() if record.levelno >= logging.WARNING else ""
        if found := _LIMIT.search(text):
            cause = re.search(r"reasons?:\s*(?:\d+/\d+: )?([^\n#]+)", text)
            self._warned = f" ({found[1]} = {found[2]})" + (
                f" because of {cause[1].strip()[:200]}" if cause else ""
            )
        return True

    @property
    def reason(self) -> str | None:
        # The counter still tells when the user has silenced torch's warnings.
        counted = any(re.search(r"limit (exceeded|reached)", k) for k in counter("unimplemented"))
        if self._warned is None and not counted:
            return None
        return f"dynamo hit its recompile limit{self._warned or ''}, and ran the rest uncompiled"
