"""Has a side collect its pytest suite, and says what to do if it cannot."""

from __future__ import annotations

import re
from collections.abc import Sequence

from benchcell_child.contract.suites import Test

from ..cells import Side
from ..measure.runner import Host
from ..processes.faults import Fault
from .revisions.checkouts import Untestable

_BUILD = (
    "A checkout has only the files that git tracks. If a compiled extension or a generated module "
    "is missing, make it with --build, as in --build 'python setup.py build_ext --inplace'."
)
_IGNORE = "To leave a file out, pass --pytest-args='--ignore=FILE'."


def collect(host: Host, side: Side, timeout_s: float, name: str) -> Sequence[Test]:
    """Raises Untestable for a collection error. Going on would pass a job that has lost tests."""
    try:
        return host.find_tests(side, timeout_s)
    except Fault as fault:
        lines = [f"pytest cannot collect the tests{name and ' on '}{name}:", f"  {fault.reason}"]
        is_checkout = side.tree is not None and side.tree.root != side.tree.origin
        is_missing = re.search("ImportError|ModuleNotFoundError|shared object", fault.reason)
        lines += [_BUILD] if is_checkout and is_missing else []
        is_test_file = re.match(r"(?!\S*conftest\.py)\S+\.py: ", fault.reason)
        lines += [_IGNORE] if is_test_file else []
        raise Untestable("\n".join(lines)) from None
