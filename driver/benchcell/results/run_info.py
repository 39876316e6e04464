"""The contents of run.json: how, when and where the results in a folder were produced."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import json
import typing
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..manifest.plan.shards import Shard
from ..masking import masked_data
from ..processes.machine import description
from ..processes.machine.environment import is_recordable, torch_variables
from ..requests.commands import LongRequest, from_data
from ..version import __version__, code_digest
from . import upgrade
from .folder import RUN
from .records import FORMAT

if TYPE_CHECKING:
    from ..manifest.benchmarks import Benchmark


@dataclass(frozen=True, kw_only=True)
class SavedSide:
    """One side's code and interpreter. A field is None if the side has no such fact."""

    commit: str | None = None  # for the working tree, the commit that was checked out
    committed: int | None = None  # the commit's date, in seconds since 1970
    uncommitted: str | None = None  # a digest of the working tree's changes to tracked files
    python: str | None = None  # only if this side was given an interpreter of its own
    requirements: tuple[str, ...] = ()  # laid over the interpreter


@dataclass(frozen=True)
class WorkerFacts:
    """A cluster worker's hardware, and the torch variables with which its cells run."""

    machine: dict[str, Any]
    environment: dict[str, str]


@dataclass(frozen=True)
class MergedShard:
    """When and where one shard of a merged run was measured."""

    shard: str  # as in "1/4"
    started: str | None = None
    machine: dict[str, Any] | None = None
    environment: dict[str, str] | None = None
    workers: dict[str, WorkerFacts] | None = None


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """The keys of run.json. A field is None if the command has no such fact, or it was lost."""

    format: int | None = None
    benchcell: str | None = None  # the version that wrote the folder
    code: str | None = None  # a digest of that benchcell's code
    started: str | None = None  # ISO 8601, with the offset of the local time zone
    command: tuple[str, ...] | None = None  # for people to read; nothing parses it
    request: dict[str, Any] | None = None  # what measured the cells; see `saved_request`
    git_commit: str | None = None
    machine: dict[str, Any] | None = None
    environment: dict[str, str] | None = None  # only the variables that affect torch
    benchmarks: tuple[dict[str, Any], ...] | None = None  # the manifest, with defaults filled in
    skips: tuple[dict[str, Any], ...] | None = None  # the rules at the manifest's top level
    header: tuple[str, ...] | None = None  # lines that every report of the folder shows
    planned: tuple[str, ...] | None = None  # the ids of a run's or a diff's cells, of all shards
    workers: dict[str, WorkerFacts] | None = None  # on a cluster, by address
    jobs: int | None = None  # the most groups that --jobs allowed on one machine at once
    planned_cases: int | None = None  # how many models and shapes `fastest` set out to search

    # Only a comparison has these.
    in_turns: bool | None = None  # whether the sides took turns; in a `diff` they did not
    thresholds: dict[str, float | None] | None = None  # by cell id, for all shards
    strict: bool | None = None  # whether --strict was given, for the exit code of `merge`
    base: SavedSide | None = None  # a `diff` has no sides
    head: SavedSide | None = None

    # Only a shard or the result of `merge` has these.
    shard: Shard | None = None
    sources: dict[str, str] | None = None  # the digest of each imported file, by relative path
    shards: tuple[MergedShard, ...] | None = None

    @staticmethod
    def starting_now(
        command: Sequence[str], git_commit: str | None, benchmarks: Sequence[Benchmark] = ()
    ) -> RunInfo:
        """Describes a command that starts now on this machine."""
        shared_skips = {id(entry.shared_skips): entry.shared_skips for entry in benchmarks}
        return RunInfo(
            format=FORMAT,
            benchcell=__version__,
            code=code_digest(),
            started=datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
            command=tuple(command),
            git_commit=git_commit,
            machine=description.hardware(),
            environment=torch_variables(),
            benchmarks=tuple(_without_secrets(benchmark) for benchmark in benchmarks),
            skips=tuple(vars(rule) for rules in shared_skips.values() for rule in rules) or None,
        )

    @property
    def producer(self) -> str:
        """Names the benchcell that wrote the folder."""
        return f"{self.benchcell} (code {self.code})" if self.code else str(self.benchcell)

    def saved_request(self) -> LongRequest | None:
        """Returns the request that measured the folder's cells, if run.json has it."""
        return from_data(self.request or {})

    def to_dict(self) -> dict[str, Any]:
        """Returns the keys to save. `git_commit` is null outside a repository, not absent."""
        return {
            key: value
            for key, value in vars(self).items()
            if value is not None or key == "git_commit"
        }


def read_info(folder: Path, notice: Callable[[str], None] = lambda text: None) -> RunInfo:
    """Reads a folder's run.json. It never fails, because the results are valid without it."""
    try:
        return info_from_json(upgrade.run_info(json.loads((folder / RUN).read_bytes()), folder))
    except (FileNotFoundError, NotADirectoryError):
        return RunInfo()
    except (OSError, ValueError, RecursionError) as error:
        notice(f"cannot read {folder / RUN} ({error}), so cells may be missing unnoticed")
        return RunInfo()


def info_from_json(data: object) -> RunInfo:
    """Converts each key on its own, so that one damaged value does not lose the others."""
    import msgspec  # here, so that commands that read no results do not wait for the import

    if not isinstance(data, dict):
        return RunInfo()
    data = masked_data(data)
    fields: dict[str, Any] = {}
    for key, kind in typing.get_type_hints(RunInfo).items():
        with contextlib.suppress(KeyError, msgspec.ValidationError):
            fields[key] = msgspec.convert(data[key], kind)
    return RunInfo(**fields)


def _without_secrets(benchmark: Benchmark) -> dict[str, Any]:
    """Returns a benchmark as plain data, without the values of variables that may be secret."""
    data = dataclasses.asdict(dataclasses.replace(benchmark, shared_skips=(), skip_lists=()))
    del data["shared_skips"]
    data["skip_lists"] = [skip_list.name for skip_list in benchmark.skip_lists]
    del data["model"]["entry"], data["model"]["signature"]
    for settings in ("cell_fields", "side_fields", "workload_fields"):
        data.update(data.pop(settings))  # which class carries a setting is of no use to a reader
    for holder in (data, *data["variants"]):
        holder["env"] = {
            name: value if is_recordable(name) else "(not recorded)"
            for name, value in dict(holder["env"]).items()
        }
    return data


def planned_ids(info: RunInfo) -> Collection[str]:
    """Returns the ids of the planned cells. It is empty if run.json does not show them."""
    if info.planned_cases is not None:  # `fastest` leaves out the ways that cannot win
        return ()
    if info.shard:
        return info.shard.cells
    return info.planned or info.thresholds or ()


def absent_shards(info: RunInfo) -> int:
    """Counts the shards that a merged folder lacks."""
    if not info.shards:
        return 0
    count = info.shards[0].shard.partition("/")[2]
    return int(count) - len(info.shards) if count.isdecimal() else 0
