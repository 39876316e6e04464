"""Checks the version of the installed torch."""

from __future__ import annotations

import re


def torch_is_at_least(major: int, minor: int) -> bool:
    import torch

    return [int(part) for part in re.findall(r"\d+", torch.__version__)[:2]] >= [major, minor]
