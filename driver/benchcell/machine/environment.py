"""The variables that a template or child starts with."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from benchcell_child.contract.catalogue import TORCH_VARIABLE_PREFIXES

from ..cells import Side

_THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_CACHES = {
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
    "TORCH_EXTENSIONS_DIR": "extensions",
    "PYTORCH_KERNEL_CACHE_PATH": "kernels",
    "CUDA_CACHE_PATH": "cuda",
}
_TEMPS = ("TMPDIR", "TEMP", "TMP")
# A shared cache would give a first child a hit; an OpenMP binding would fight the pinning.
_DROPPED = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY",
            "XLA_PERSISTENT_CACHE_PATH")  # fmt: skip
_DEFAULTS = {
    "PYTHONHASHSEED": "0",  # with the fixed addresses, this lays templates out alike
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool of compile workers would run beside the turns
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # asking for CUDA in any other way spoils it for a fork
    "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE": "0",
    "TORCHINDUCTOR_AUTOGRAD_REMOTE_CACHE": "0",
}
RESERVED = (*_THREADS, *_CACHES, *_TEMPS)
_SECRET_WORDS = ("TOKEN", "SECRET", "PASSWORD", "KEY", "CREDENTIAL", "AUTH", "URL")


def private_folders(cache: Path, temp: Path) -> dict[str, str]:
    return {
        **{name: str(cache / folder) for name, folder in _CACHES.items()},
        **dict.fromkeys(_TEMPS, str(temp)),
    }


def for_side(side: Side, folder: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    env = {**_DEFAULTS, **{k: v for k, v in inherited.items() if k not in _DROPPED}}
    env.update(side.env)
    env.update(dict.fromkeys(_THREADS, "1"))  # a template is safe to fork only with one thread
    env.update(private_folders(folder / "cache", folder))
    if side.tree and (libraries := env.get("LD_LIBRARY_PATH")):
        env["LD_LIBRARY_PATH"] = os.pathsep.join(map(side.tree.own, libraries.split(os.pathsep)))
    if paths := [*side.pythonpath, *filter(None, [env.get("PYTHONPATH")])]:
        env["PYTHONPATH"] = os.pathsep.join(paths)
    return env


def is_recordable(name: str) -> bool:
    """Whether a variable changes what torch does. Any other may hold a secret."""
    return name.startswith(TORCH_VARIABLE_PREFIXES) and not any(w in name for w in _SECRET_WORDS)


def torch_variables(variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    ignored = (*RESERVED, *_DROPPED)
    return {k: v for k, v in sorted(variables.items()) if is_recordable(k) and k not in ignored}
