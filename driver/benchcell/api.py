"""The Python API. docs/python.md describes it."""

from __future__ import annotations

import contextlib
import inspect
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from . import masking
from .commands.starting import read_request, require_supported_platform, session_on
from .errors import InputError
from .execute.session import Session, process_host
from .reports.console import Console
from .requests.commands import BisectRequest, CompareRequest, FastestRequest, RunRequest
from .requests.options import AnyRequest, Form, Request
from .results.bisects import Bisect
from .results.comparisons import Comparison
from .results.fastest import Fastest
from .results.reading import read_comparisons, read_records
from .results.records import Record

StrPath = str | os.PathLike[str]
Target = StrPath | Sequence[StrPath] | None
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
    console = Console()
    with session_on(console, process_host) as session:
        yield read_request(kind, dict(targets=target, **options), console.notice), session


@masking.entry_point
@_with_options_of(RunRequest)
def run(target: Target = None, **options: Any) -> list[Record]:
    """Does what `benchcell run` does, and returns a record for each planned cell.

    Each keyword is the command's option of that name, including the settings such as `shape` and
    `fusers`. A cell that fails is a record, not an exception. Bad input raises ValueError before
    anything runs. Progress goes to stderr.
    """
    with _started(RunRequest, target, options) as (request, session):
        from .commands import run as command

        result = command.run(request, session)
    # The command drops each record's samples once they are saved, so read them back.
    saved = {record.id: record for record in read_records(result.folder, Console().notice)}
    return [saved[record.id] for record in result.records]


@masking.entry_point
def load(directory: StrPath) -> list[Record]:
    """Returns the records of a saved run. Raises ValueError if the folder holds none.

    If planned cells have no record, a line on stderr says so.
    """
    from .results.saved import read_run

    return list(read_run(Path(directory), Console().notice).records)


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
    return read_comparisons(result.folder, Console().notice)


@masking.entry_point
def load_comparison(directory: StrPath) -> list[Comparison]:
    """Returns what `compare`, `diff` or `merge` saved. Raises ValueError if there is none.

    If planned cells have no verdict, a line on stderr says so.
    """
    from .results.saved import SavedComparison, read_saved

    saved = read_saved(Path(directory), Console().notice)
    if not isinstance(saved, SavedComparison):
        raise InputError(f"{directory} holds no comparison.jsonl; name a comparison's folder")
    return list(saved.comparisons)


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

        return command.fastest(request, session).answers
