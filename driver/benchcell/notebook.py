"""Lets the Python API take functions as targets, and show its results as tables."""

from __future__ import annotations

import atexit
import functools
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from benchcell_child.contract.paths import bytes_digest, is_inside, is_installed

from .errors import InputError

if TYPE_CHECKING:
    from .results.saved import Saved

_Item = TypeVar("_Item")
_SOURCE = """import pathlib, pickle, sys

sys.path += [path for path in {paths!r} if path not in sys.path]
globals()[{name!r}] = pickle.loads(pathlib.Path(__file__).with_name("factory.pickle").read_bytes())
"""


def as_target(factory: Callable[..., object]) -> str:
    """Returns FILE.py:FUNCTION for a factory. One that is in no module's file is pickled."""
    function = factory.func if isinstance(factory, functools.partial) else factory
    name = re.sub(r"\W", "", getattr(function, "__name__", ""))
    if not name:
        raise InputError(
            f"the target is a {type(factory).__name__}; give a function that returns "
            "(model, inputs), such as `lambda: (model, inputs)`"
        )
    module = sys.modules.get(getattr(factory, "__module__", ""))
    file = getattr(module, "__file__", None) or ""
    is_importable = getattr(module, name, None) is factory and file.endswith(".py")
    if is_importable and module is not sys.modules["__main__"]:
        return f"{os.path.abspath(file)}:{name}"
    import cloudpickle

    try:
        pickled = cloudpickle.dumps(factory)
    except Exception as error:
        raise InputError(
            f"{name} cannot be sent to another process ({error}); create that object inside it"
        ) from None
    folder = _private_folder() / bytes_digest(pickled)
    folder.mkdir(exist_ok=True)
    (folder / "factory.pickle").write_bytes(pickled)
    paths = [os.path.abspath(path) for path in sys.path if not _is_of_the_interpreter(path)]
    (folder / "sent_factory.py").write_text(_SOURCE.format(paths=paths, name=name), "utf-8")
    return f"{folder / 'sent_factory.py'}:{name}"


def _is_of_the_interpreter(path: str) -> bool:
    return is_installed(path) or is_inside(path, os.path.join(sys.base_prefix, "lib"))


@functools.cache
def _private_folder() -> Path:
    """A function may refer to secrets, so it is kept out of the results, and only until exit."""
    folder, owner = tempfile.mkdtemp(prefix="factories-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # and not a fork, such as a DataLoader's worker
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)


class Shown(list[_Item]):
    """A list of results that shows as the command's table."""

    def __init__(self, items: Iterable[_Item], saved: Saved) -> None:
        super().__init__(items)
        self._saved = saved

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        from .reports.formats.html import fragment
        from .reports.render import document

        return fragment(document(self._saved))

    def __str__(self) -> str:
        from .reports.render import text

        return text(self._saved)
