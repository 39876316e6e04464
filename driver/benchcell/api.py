"""The Python API. docs/python.md describes it."""

from __future__ import annotations

import contextlib
import inspect
import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from . import masking
from .commands.starting import read_request, require_supported_platform, session_on
from .errors import InputError
from .execute.session import Session, process_host
from .notebook import Shown, as_target
from .reports.console import Console
from .requests.commands import (
    BisectRequest,
    CompareRequest,
    FastestRequest,
    NarrowRequest,
    RunRequest,
    to_data,
)
from .requests.options import AnyRequest, Form, Request
from .results.bisects import Bisect
from .results.comparisons import Comparison
from .results.fastest import Fastest
from .results.narrowed import Narrowed
from .results.reading import read_comparisons, read_records
from .results.records import Record
from .results.run_info import RunInfo
from .results.saved import SavedComparison, SavedRun, read_folder, read_run, read_saved

StrPath = str | os.PathLike[str]
Factory = Callable[..., object]
Target = StrPath | Factory | Sequence[StrPath | Factory] | None
_Function = TypeVar("_Function", bound=Callable[..., object])


def _with_options_of(kind: type[Request]) -> Callable[[_Function], _Function]:
    """Makes help() and a notebook's completion show each option in place of `**options`."""

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        parameters = [signature.parameters["target"]]
        for option in kind.options():
            if option.flag:
                default = False if option.form is Form.SWITCH else None
                by_name = inspect.Parameter.KEYWORD_ONLY
                parameters.append(inspect.Parameter(option.keyword, by_name, default=default))
        vars(function)["__signature__"] = signature.replace(parameters=parameters)
        return function

    return decorate


@contextlib.contextmanager
def _started(
    kind: type[AnyRequest], target: Target, options: Mapping[str, Any]
) -> Iterator[tuple[AnyRequest, Session]]:
    """Gives the request, and a session whose progress goes to stderr."""
    require_supported_platform(OSError)
    given: Sequence[Any] = target if isinstance(target, (list, tuple)) else [target]
    if any(map(callable, given)):
        if kind.compares:
            raise InputError(
                "each side needs its own copy of a factory; name it as FILE.py:FUNCTION"
            )
        target = [as_target(one) if callable(one) else one for one in given]
    if isinstance(words := options.get("pytest_args"), (list, tuple)):
        options = {**options, "pytest_args": shlex.join(map(str, words))}
    console = Console()
    with session_on(console, process_host) as session:
        yield read_request(kind, dict(targets=target, **options), console.notice), session


@masking.entry_point
@_with_options_of(RunRequest)
def run(target: Target = None, **options: Any) -> list[Record]:
    """Does what `benchcell run` does, and returns a record for each planned cell.

    A target may be a factory itself. Each keyword is the command's option of that name, including
    the settings such as `shape` and `fusers`.

    A cell that fails is a record, not an exception. Bad input raises ValueError before
    anything runs. Progress goes to stderr.
    """
    with _started(RunRequest, target, options) as (request, session):
        from .commands import run as command

        result = command.run(request, session)
    # The command drops each record's samples once they are saved, so read them back.
    saved = {record.id: record for record in read_records(result.folder, Console().notice)}
    records = [saved[record.id] for record in result.records]
    return Shown(records, SavedRun(result.folder, RunInfo(request=to_data(request)), records))


@masking.entry_point
def load(directory: StrPath) -> list[Record]:
    """Returns the records of a saved run. Raises ValueError if the folder holds none.

    If planned cells have no record, a line on stderr says so.
    """
    saved = read_run(Path(directory), Console().notice)
    return Shown(saved.records, saved)


@masking.entry_point
@_with_options_of(CompareRequest)
def compare(target: Target = None, **options: Any) -> list[Comparison]:
    """Does what `benchcell compare` does, and returns a comparison for each planned cell.

    Each keyword is the command's option of that name, including the settings such as `threshold`.
    `self_` is `--self`. A regression is a verdict, not an exception. Bad input, or a side that does
    not build, raises ValueError. Progress goes to stderr.
    """
    with _started(CompareRequest, target, options) as (request, session):
        from .commands import compare as command

        result = command.compare(request, session)
    # They are read back, so that `load_comparison` gives values of the same types.
    return Shown(read_comparisons(result.folder, Console().notice), result.saved)


@masking.entry_point
def load_comparison(directory: StrPath) -> list[Comparison]:
    """Returns what `compare`, `diff` or `merge` saved. Raises ValueError if there is none.

    If planned cells have no verdict, a line on stderr says so.
    """
    saved = read_saved(Path(directory), Console().notice)
    if not isinstance(saved, SavedComparison):
        raise InputError(f"{directory} holds no comparison.jsonl; name a comparison's folder")
    return Shown(saved.comparisons, saved)


@masking.entry_point
@_with_options_of(BisectRequest)
def bisect(target: Target = None, **options: Any) -> Bisect:
    """Does what `benchcell bisect` does, and returns what it saves in bisect.json.

    Each keyword is the command's option of that name, and `for_` is --for. Finding no culprit is
    not an exception. Bad input, or an end that does not build, raises ValueError.
    """
    with _started(BisectRequest, target, options) as (request, session):
        from .commands import bisect as command

        return command.bisect(request, session)


@masking.entry_point
@_with_options_of(FastestRequest)
def fastest(target: Target = None, **options: Any) -> list[Fastest]:
    """Does what `benchcell fastest` does, and returns what it saves in fastest.json.

    Each keyword is the command's option of that name. Finding no winner is not an exception: that
    answer's `fuser` is None. Bad input raises ValueError before anything runs.
    """
    with _started(FastestRequest, target, options) as (request, session):
        from .commands import fastest as command

        result = command.fastest(request, session)
    return Shown(result.answers, read_folder(result.folder, lambda _: None))


@masking.entry_point
@_with_options_of(NarrowRequest)
def narrow(target: Target = None, **options: Any) -> list[Narrowed]:
    """Does what `benchcell narrow` does, and returns what it saves in narrow.json.

    Each keyword is the command's option of that name. The list is empty if no cell has a fault.
    """
    with _started(NarrowRequest, target, options) as (request, session):
        from .commands import narrow as command

        result = command.narrow(request, session)
    return Shown(result.found, read_folder(result.folder, lambda _: None))
