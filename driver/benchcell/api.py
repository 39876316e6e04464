"""The Python API. docs/python.md describes it."""

from __future__ import annotations

import contextlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import masking
from .commands.requests import REGRESSIONS, Jobs, Selection, parse_jobs
from .commands.session import WINDOWS_IS_UNSUPPORTED, Session
from .errors import InputError, nearest
from .manifest.overrides import Overrides
from .manifest.settings import settings_with_flags
from .processes.machine.launch_context import DEFAULT_LAUNCH, Launch
from .reports.console import Console
from .results.bisects import Bisect
from .results.comparisons import Comparison
from .results.fastest import Fastest
from .results.reading import read_comparisons, read_records
from .results.records import Record

StrPath = str | os.PathLike[str]


class _Unnamed(str):
    """The type of the default target, so that `resume` can tell that none was given."""


_DEFAULT = _Unnamed("default")


@masking.entry_point
def run(
    target: StrPath | Sequence[StrPath] = _DEFAULT,
    *,
    out: StrPath | None = None,
    python: StrPath | None = None,
    launch: str | None = None,
    k: str | Sequence[str] | None = None,
    x: str | Sequence[str] | None = None,
    cell: str | Sequence[str] | None = None,
    quick: bool = False,
    resume: bool = False,
    no_skip: bool = False,
    profile: bool = False,
    dump_code: bool = False,
    shard: str | None = None,
    cluster: str | None = None,
    jobs: int | str = 1,
    work_dir: StrPath | None = None,
    **settings: Any,
) -> list[Record]:
    """Does what `benchcell run` does, and returns a record for each planned cell.

    Each keyword is the command's option of that name, including the settings such as `shape` and
    `fusers`. A cell that fails is a record, not an exception. Bad input raises ValueError before
    anything runs. Progress goes to stderr.
    """
    _require_supported_platform()
    from .commands import run as workflow
    from .commands.saved_request import with_saved_target

    request = workflow.RunRequest(
        selection=_selection(target, settings, k, x, cell, no_skip, comparing=False),
        out=_path("out", out),
        python=_text("python", python),
        launch=_launch(_text("launch", launch)),
        quick=_switch("quick", quick),
        resume=_switch("resume", resume),
        profile=_switch("profile", profile),
        dump_code=_switch("dump_code", dump_code),
        shard=_text("shard", shard),
        cluster=_text("cluster", cluster),
        jobs=_jobs(jobs),
        work_dir=_path("work_dir", work_dir),
    )
    with _session() as session:
        if request.resume:
            request = with_saved_target(request, "run", session.listener.notice)
        result = workflow.run(request, session)
    # The workflow drops each record's samples once they are saved, so read them back.
    saved = {record.id: record for record in read_records(result.folder, Console().notice)}
    return [saved[record.id] for record in result.records]


@masking.entry_point
def load(directory: StrPath) -> list[Record]:
    """Returns the records of a saved run. Raises ValueError if the folder holds none.

    If planned cells have no record, a line on stderr says so.
    """
    from .results.saved import read_run

    return read_run(Path(directory), Console().notice).records


@masking.entry_point
def compare(
    target: StrPath | Sequence[StrPath] = _DEFAULT,
    *,
    out: StrPath | None = None,
    base: str | None = None,
    head: str | None = None,
    base_python: StrPath | None = None,
    head_python: StrPath | None = None,
    base_with: str | Sequence[str] | None = None,
    head_with: str | Sequence[str] | None = None,
    self_: bool = False,
    build: str | None = None,
    build_timeout: float | str | None = None,
    work_dir: StrPath | None = None,
    python: StrPath | None = None,
    launch: str | None = None,
    k: str | Sequence[str] | None = None,
    x: str | Sequence[str] | None = None,
    cell: str | Sequence[str] | None = None,
    no_skip: bool = False,
    profile: bool = False,
    strict: bool = False,
    resume: bool = False,
    shard: str | None = None,
    jobs: int | str = 1,
    **settings: Any,
) -> list[Comparison]:
    """Does what `benchcell compare` does, and returns a comparison for each planned cell.

    Each keyword is the command's option of that name, including the settings such as `threshold`.
    `self_` is `--self`. A regression is a verdict, not an exception. Bad input, or a side that does
    not build, raises ValueError. Progress goes to stderr.
    """
    _require_supported_platform()
    from .commands import compare as workflow
    from .commands.saved_request import with_saved_target

    request = workflow.CompareRequest(
        selection=_selection(target, settings, k, x, cell, no_skip, comparing=True),
        out=_path("out", out),
        base=_text("base", base),
        head=_text("head", head),
        base_python=_text("base_python", base_python),
        head_python=_text("head_python", head_python),
        base_with=_texts("base_with", base_with),
        head_with=_texts("head_with", head_with),
        against_itself=_switch("self_", self_),
        build=_text("build", build),
        build_timeout=_text("build_timeout", build_timeout),
        work_dir=_path("work_dir", work_dir),
        python=_text("python", python),
        launch=_launch(_text("launch", launch)),
        profile=_switch("profile", profile),
        strict=_switch("strict", strict),
        resume=_switch("resume", resume),
        shard=_text("shard", shard),
        jobs=_jobs(jobs),
    )
    with _session() as session:
        if request.resume:
            request = with_saved_target(request, "compare", session.listener.notice)
        result = workflow.compare(request, session)
    # They are read back, so that `load_comparison` gives values of the same types.
    return read_comparisons(result.folder, Console().notice)


@masking.entry_point
def load_comparison(directory: StrPath) -> list[Comparison]:
    """Returns what `compare`, `diff` or `merge` saved. Raises ValueError if there is none.

    If planned cells have no verdict, a line on stderr says so.
    """
    from .results.saved import read_saved

    comparisons = read_saved(Path(directory), Console().notice).comparisons
    if comparisons is None:
        raise InputError(f"{directory} holds no comparison.jsonl; name a comparison's folder")
    return comparisons


@masking.entry_point
def bisect(
    target: StrPath | Sequence[StrPath] = _DEFAULT,
    *,
    out: StrPath | None = None,
    good: str | None = None,
    bad: str | None = None,
    pythons: Sequence[StrPath] | None = None,
    package: str | None = None,
    for_: str | None = "slower",
    build: str | None = None,
    build_timeout: float | str | None = None,
    work_dir: StrPath | None = None,
    python: StrPath | None = None,
    launch: str | None = None,
    k: str | Sequence[str] | None = None,
    x: str | Sequence[str] | None = None,
    cell: str | Sequence[str] | None = None,
    no_skip: bool = False,
    resume: bool = False,
    profile: bool = False,
    **settings: Any,
) -> Bisect:
    """Does what `benchcell bisect` does, and returns what it saves in bisect.json.

    Each keyword is the command's option of that name, and `for_` is --for. Finding no culprit is
    not an exception. Bad input, or an end that does not build, raises ValueError.
    """
    _require_supported_platform()
    from .commands import bisect as workflow

    regression = _text("for_", for_) or "slower"
    if regression not in REGRESSIONS:
        raise InputError(f"for_ cannot be {regression!r}; {nearest(regression, REGRESSIONS)}")
    request = workflow.BisectRequest(
        selection=_selection(target, settings, k, x, cell, no_skip, comparing=True),
        out=_path("out", out),
        good=_text("good", good),
        bad=_text("bad", bad),
        pythons=_texts("pythons", pythons),
        package=_text("package", package),
        regression=regression,
        build=_text("build", build),
        build_timeout=_text("build_timeout", build_timeout),
        work_dir=_path("work_dir", work_dir),
        python=_text("python", python),
        launch=_launch(_text("launch", launch)),
        resume=_switch("resume", resume),
        profile=_switch("profile", profile),
    )
    with _session() as session:
        return workflow.bisect(request, session)


@masking.entry_point
def fastest(
    target: StrPath | Sequence[StrPath],
    *,
    out: StrPath | None = None,
    min_snr_db: float | None = None,
    time_limit: float | str | None = None,
    output: StrPath | None = None,
    python: StrPath | None = None,
    launch: str | None = None,
    k: str | Sequence[str] | None = None,
    x: str | Sequence[str] | None = None,
    cell: str | Sequence[str] | None = None,
    no_skip: bool = False,
    **settings: Any,
) -> list[Fastest]:
    """Does what `benchcell fastest` does, and returns what it saves in fastest.json.

    Each keyword is the command's option of that name. Finding no winner is not an exception: that
    answer's `fuser` is None. Bad input raises ValueError before anything runs.
    """
    _require_supported_platform()
    from .commands import fastest as workflow

    request = workflow.FastestRequest(
        selection=_selection(target, settings, k, x, cell, no_skip, comparing=False),
        out=_path("out", out),
        min_snr_db=_text("min_snr_db", min_snr_db),
        time_limit=_text("time_limit", time_limit),
        output=_path("output", output),
        python=_text("python", python),
        launch=_launch(_text("launch", launch)),
    )
    with _session() as session:
        return workflow.fastest(request, session).answers


def _require_supported_platform() -> None:
    """Raises on Windows. Call it before importing a workflow, whose modules Windows lacks."""
    if sys.platform == "win32":
        raise OSError(WINDOWS_IS_UNSUPPORTED)


@contextlib.contextmanager
def _session() -> Iterator[Session]:
    """Gives a session whose progress goes to stderr."""
    console = Console()
    session = Session(console)
    try:
        yield session
    finally:
        console.clear()
    session.report_time()


def _selection(
    target: object,
    settings: Mapping[str, Any],
    k: object,
    x: object,
    cell: object,
    no_skip: object,
    *,
    comparing: bool,
) -> Selection:
    # As for every other keyword, False means the same as leaving it out.
    given = {name: None if value is False else value for name, value in settings.items()}
    return Selection(
        targets=() if target is _DEFAULT else _as_texts(target),
        overrides=Overrides.from_keywords(given, comparing),
        keep=_texts("k", k),
        drop=_texts("x", x),
        cells=_texts("cell", cell),
        no_skip=_switch("no_skip", no_skip),
    )


def _as_texts(value: object) -> tuple[str, ...]:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return tuple(str(item) for item in value)
    return (str(value),)


def _texts(keyword: str, value: object) -> tuple[str, ...]:
    """Reads a keyword that takes one value or a list of them."""
    if value is None or value is False:
        return ()
    if value is True:
        raise InputError(f"{keyword} needs a value, not True")
    texts = _as_texts(value)
    if not texts:
        raise InputError(f"{keyword} is empty; give it a value, or leave it out")
    return texts


def _text(keyword: str, value: object) -> str | None:
    """Reads a keyword that takes one value. As with a repeated flag, the last of a list counts."""
    texts = _texts(keyword, value)
    return texts[-1] if texts else None


def _path(keyword: str, value: object) -> Path | None:
    text = _text(keyword, value)
    return None if text is None else Path(text)


def _switch(keyword: str, value: object) -> bool:
    if value is not None and not isinstance(value, bool):
        raise InputError(f"{keyword} must be True or False, not {value!r}")
    return bool(value)


def _jobs(value: object) -> Jobs:
    text = _text("jobs", value)
    return 1 if text is None else parse_jobs(text)


def _launch(name: str | None) -> Launch:
    try:
        return DEFAULT_LAUNCH if name is None else Launch(name)
    except ValueError:
        raise InputError(f"launch must be {' or '.join(Launch)}, not {name!r}") from None


def _show_settings_in_signature(function: Callable[..., object], comparing: bool) -> None:
    """Makes help() and a notebook's completion show each setting in place of `**settings`."""
    signature = inspect.signature(function)
    target, out, *options, _ = signature.parameters.values()
    settings = [
        inspect.Parameter(setting.keyword, inspect.Parameter.KEYWORD_ONLY, default=None)
        for setting, _ in settings_with_flags(comparing)
    ]
    parameters = [target, out, *settings, *options]
    function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]


_show_settings_in_signature(run, comparing=False)
_show_settings_in_signature(fastest, comparing=False)
_show_settings_in_signature(compare, comparing=True)
_show_settings_in_signature(bisect, comparing=True)
