"""A script that uses a saved package as its user would. It imports nothing of benchcell's.

Its arguments are the package, a file of calls to make, and a file for what they gave.
"""

from __future__ import annotations

import importlib
import pickle
import re
import resource
import sys
import time
from pathlib import Path
from typing import Any


def _plain(value: Any) -> Any:
    """Returns an output without the package's own classes."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, (tuple, list)) else value


def _peak_bytes() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10


def main(package: Path, calls: Path, results: Path) -> None:
    sys.path[0] = str(package.parent)
    started = time.perf_counter()
    model = importlib.import_module(package.name).load()
    with calls.open("rb") as given, results.open("wb") as file:
        startup_s = None
        for _ in range(pickle.load(given)):  # the samples
            args, kwargs = pickle.load(given)
            output = model(*args, **kwargs)
            startup_s = startup_s or time.perf_counter() - started
            pickle.dump(_plain(output), file)
        pickle.dump((startup_s, _peak_bytes()), file)
        for _ in range(pickle.load(given)):  # inputs of other sizes, which it may refuse
            args, kwargs = pickle.load(given)
            try:
                pickle.dump(_plain(model(*args, **kwargs)), file)
            except Exception as error:
                pickle.dump(ValueError() if isinstance(error, ValueError) else RuntimeError(), file)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
