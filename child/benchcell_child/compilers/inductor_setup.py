"""Does inductor's one-off work, and keeps its results between commands.

Only what depends on no model is kept: the precompiled headers, under torch's own hash of their
text, flags and compiler, and which vector instructions the compiler can build. The private names
hold for torch 2.0 to 2.14. A torch that lacks one does not have that work, or does it in the cell.
"""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..contract.paths import bytes_digest, file_digest
from ..versions import torch_is_at_least
from .names import assign, import_available, lookup

KEPT_VARIABLE = "BENCHCELL_CACHE_DIR"
# What inductor imports, slowly, when it compiles for the first time.
_MODULES = (
    "torch._inductor.compile_fx",
    "torch._inductor.codegen.cpp",
    "torch._inductor.codegen.wrapper",
    "torch._inductor.scheduler",
    "torch._inductor.codegen.cuda_combined_scheduling",
    "torch._inductor.codegen.halide",
    "torch._inductor.codegen.wrapper_fxir",
    "torch._inductor.fx_passes.mkldnn_fusion",
    "torch.distributed.tensor.experimental",
)
_PRECOMPILE_HEADER = "torch._inductor.codecache:_precompile_header"
_CHECK_BUILD = "torch._inductor.cpu_vec_isa:VecISA.check_build"
# A header takes 150 MB. One that was used lately may belong to a command that is still running.
_HEADERS_KEPT, _IN_USE_S = 4, 24 * 3600

# How long each precompiled header took to build in this process. Inductor has one header for each
# set of C++ compiler flags, and the first cell that needs a header builds it.
_header_builds_s: list[float] = []
_patches: dict[str, Callable[[], None] | None] = {}  # by the module that each waits for


def keep_results(folder: str) -> None:
    """Has a command's processes share headers under `folder`, whoever imports inductor and when."""
    for module, patch in (
        ("torch._inductor.codecache", functools.partial(_share_headers, Path(folder, "headers"))),
        ("torch._inductor.cpu_vec_isa", _remember_probes),
    ):
        _patches.setdefault(module, patch)
        if module in sys.modules:
            after_import(module)


def after_import(module: str) -> None:
    """Applies the patch that waits for this module, if any."""
    if patch := _patches.get(module):
        _patches[module] = None
        with contextlib.suppress(Exception):
            patch()


def _share_headers(headers: Path) -> None:
    assign("torch._inductor.codecache:_HEADER_DIR", str(headers))  # it ignores the cache variable
    assign("torch._inductor.codecache:_HEADER_LOCK_DIR", str(headers / "locks"))
    assign(_PRECOMPILE_HEADER, _sharing(lookup(_PRECOMPILE_HEADER), headers))


def _remember_probes() -> None:
    assign(_CHECK_BUILD, _remembering(lookup(_CHECK_BUILD)))


def set_up() -> None:
    """Imports inductor."""
    if not torch_is_at_least(2, 1):
        return  # importing inductor would initialise CUDA and start a thread
    import_available(_MODULES)
    with contextlib.suppress(Exception):
        lookup("torch._inductor.codecache:torch_key")()  # hashes torch's source files, once


def probe_cpu() -> None:
    """Has inductor find the CPU's vector instructions, which it does by compiling test programs."""
    with contextlib.suppress(Exception):
        lookup("torch._inductor.cpu_vec_isa:pick_vec_isa")()


def header_seconds() -> float:
    """Returns the time that this process has spent on precompiling headers."""
    return sum(_header_builds_s)


def _kept(kind: str) -> Path:
    """Returns a folder that outlives the command. Raises OSError if there can be none."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = os.environ.get(KEPT_VARIABLE, os.path.join(caches, "benchcell"))
    if not os.path.isabs(root):
        raise OSError("nothing is kept")
    Path(root, kind).mkdir(0o700, parents=True, exist_ok=True)
    return Path(root, kind)


def _remembering(check_build: Callable[[Any, str], bool]) -> Callable[[Any, str], bool]:
    """Only a success is remembered. A failure may be due to a full disk, and would stay."""

    @functools.wraps(check_build)
    def check(isa: Any, code: str) -> bool:
        versions = lookup("torch._inductor.cpu_vec_isa:_get_isa_dry_compile_fingerprint")
        facts = (code, versions(isa.build_arch_flags()), sys.executable, lookup("torch:__file__"))
        name = bytes_digest(repr(facts).encode())
        with contextlib.suppress(OSError):
            if (_kept("instructions") / name).exists():
                return True
        works = check_build(isa, code)
        if works:
            with contextlib.suppress(OSError):
                (_kept("instructions") / name).touch()
        return works

    return check


def _sharing(build_header: Callable[..., str], headers: Path) -> Callable[..., str]:
    """Has only the first process of a command look for a header, since that is slow."""

    @functools.wraps(build_header)
    def find(*args: Any, **kwargs: Any) -> str:
        start, known = time.perf_counter(), headers / bytes_digest(repr(args).encode())
        try:
            if known.exists():
                return os.readlink(known)
            with contextlib.suppress(OSError):
                _link_kept(headers)
            path = build_header(*args, **kwargs)
            if not _take(Path(f"{path}.gch")):
                path = build_header(*args, **kwargs)
            with contextlib.suppress(OSError):
                known.symlink_to(path)
                _keep(Path(f"{path}.gch"))
            return path
        finally:
            _header_builds_s.append(time.perf_counter() - start)

    return find


def _link_kept(headers: Path) -> None:
    headers.mkdir(exist_ok=True)
    for kept in _kept("headers").glob("*-*.gch"):
        with contextlib.suppress(FileExistsError):
            (headers / kept.name.partition("-")[2]).symlink_to(kept)


def _take(link: Path) -> bool:
    """Replaces a link with a copy of its kept header. Removes both if that is damaged or gone."""
    try:
        kept = link.readlink()
    except OSError:  # it has just been built, or another child has taken it
        return True
    with contextlib.suppress(OSError):
        _copy(kept, link)
    if file_digest(str(link)) == kept.name.partition("-")[0]:
        return True
    for path in (link, kept):
        with contextlib.suppress(OSError):
            path.unlink()
    return False


def _copy(source: Path, target: Path) -> None:
    """Makes a copy that appears only once it is whole."""
    draft = target.with_suffix(f".{os.getpid()}")
    try:
        shutil.copyfile(source, draft).replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _keep(built: Path) -> None:
    """Keeps a header under a name that holds its digest, and removes those long unused."""
    folder = _kept("headers")
    if kept := next(folder.glob(f"*-{built.name}"), None):
        os.utime(kept)
        return
    _copy(built, folder / f"{file_digest(str(built))}-{built.name}")
    for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-_HEADERS_KEPT]:
        if time.time() - old.stat().st_mtime > _IN_USE_S:
            old.unlink()
