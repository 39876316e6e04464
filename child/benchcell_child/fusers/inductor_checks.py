"""The checks that both users of inductor, torch.compile and AOTInductor, make before they start."""

from __future__ import annotations

import os
from collections.abc import Iterable

import torch

from ..compilers import inductor_internals
from ..contract.suggestions import closest_match, with_suggestion
from ..failures import BadModel, UnsupportedHere

_TYPO_SIMILARITY = 0.88


def require_known_options(options: Iterable[str]) -> None:
    """Raises if inductor lacks one of these options.

    A name very like a known one is a typo, so the cell is an error. Any other name may belong to
    another version of torch, so the cell is only skipped.
    """
    known = inductor_internals.option_names()
    for option in options:
        if option.replace("-", "_") not in known:
            problem = f"inductor in torch {torch.__version__} has no option {option!r}"
            if match := closest_match(option, known, _TYPO_SIMILARITY):
                raise BadModel(with_suggestion(problem, match))
            raise UnsupportedHere(problem)


def require_cpp_compiler() -> None:
    if not inductor_internals.has_cpp_compiler():
        tried = os.environ.get("CXX", "g++")
        raise UnsupportedHere(
            f"inductor needs a C++ compiler, and {tried} does not run; install g++ or set CXX"
        )


def require_cuda_toolkit() -> None:
    """Raises UnsupportedHere if torch finds no toolkit. AOTInductor needs its headers."""
    from torch.utils import cpp_extension  # slow to import

    if not (cpp_extension.CUDA_HOME or cpp_extension.ROCM_HOME):
        raise UnsupportedHere("aoti on a GPU needs the CUDA toolkit; install it, or set CUDA_HOME")
