"""Turns JSON that an earlier release saved into today's, before it is decoded.

Only this module knows an old layout. It may look inside an id, a reason, a header or a fuser's
name, because old folders have some facts nowhere else. Data that is damaged is returned as it is,
so that decoding can say what is wrong with it.

Both earlier releases call themselves 0.1.0, so each change is recognised by a missing key.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from benchcell_child.contract.catalogue import FUNCTION_PREFIX, FUSERS, split_file_reference
from benchcell_child.contract.outcomes import ReasonCode

from ..cells import FuserKind
from ..ids import GroupIds
from ..requests.commands import SAVED_KINDS
from ..requests.options import Form
from .folder import COMPARISON, RESULTS

_DAMAGE = (AttributeError, LookupError, TypeError, ValueError)
_FILTERS = ("-k", "-x", "--cell")
_AXIS_OF_KEY = {
    "modes": "mode",
    "dtypes": "dtype",
    "devices": "device",
    "threads": "threads",
    "dynamic": "dynamic",
}
_SIDE_LINE = re.compile(
    r"(base|head): (?:the working tree|.*? \(([0-9a-f]{4,64}) .*\))(?:, with (.*))?", re.DOTALL
)
_NONE_IN_ID = re.compile(r'(?<==)None(?=[,/]|$)|"None"')


def _unless_damaged(upgrade: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(upgrade)
    def attempt(data: Any, *others: Any) -> Any:
        try:
            return upgrade(data, *others)
        except _DAMAGE:
            return data

    return attempt


@_unless_damaged
def record(line: Any) -> Any:
    """Upgrades a line of results.jsonl."""
    if not line.get("group"):
        line = line | _fields_in_names(line)
    evidence = line.get("evidence") or {}
    is_old = "wall_latency" not in line
    if is_old and "graph_breaks" in evidence and "graph_break_counter" not in evidence:
        line = line | {"evidence": evidence | {"graph_breaks_counted_by": "dynamo"}}
    return _with_null_in_ids(line, line["shape"])


@_unless_damaged
def comparison(line: Any) -> Any:
    """Upgrades a line of comparison.jsonl."""
    sides = {side: record(line[side]) for side in ("base", "head") if line.get(side)}
    return _with_null_in_ids(line, [side["shape"] for side in sides.values()]) | sides


@_unless_damaged
def fastest(answers: Any) -> Any:
    """Upgrades fastest.json."""
    return [_with_null_in_ids(answer, answer["shape"]) for answer in answers]


@_unless_damaged
def run_info(info: Any, folder: Path) -> Any:
    """Upgrades the run.json of a folder."""
    if info.get("benchcell", "0.1.0") != "0.1.0":
        return info
    # A diff has the words that measured its cells only in `rerun`, after the program's name.
    command, rerun = info.get("command") or [], info.get("rerun") or []
    if request := _request_in_words(command) or _request_in_words(rerun[1:]):
        info = info | {"request": request}
    if "thresholds" in info:
        info = {"in_turns": True, **_sides_in_header(info), **info}
    elif "planned" not in info and "shard" not in info and (planned := _planned(info, folder)):
        info = info | {"planned": planned}
    if "None" in json.dumps(info):
        new_ids = {line["id"]: _upgraded_line(line)["id"] for line in _saved_lines(folder)}
        info = _renamed(info, new_ids)
    return info


def whole_hashes(commits: Iterable[str | None]) -> dict[str, str]:
    """Gives each commit one spelling. The first release saved only the start of some hashes."""
    known = sorted(set(filter(None, commits)), key=len, reverse=True)
    return {start: next(whole for whole in known if whole.startswith(start)) for start in known}


def _fields_in_names(line: Any) -> dict[str, Any]:
    """Returns the fields that the first release lacked. An id is `NAME/SHAPE/FUSER/AXIS=VALUE`."""
    parts = line["id"].split("/")
    axes = {axis: value for axis, _, value in (part.partition("=") for part in parts[3:])}
    fields: dict[str, Any] = {"group": "/".join(parts[:2] + parts[3:]), "axes": axes}
    baseline_parts = (line.get("baseline") or "").split("/")
    if len(baseline_parts) > 2:
        fields["baseline_fuser"] = unquote(baseline_parts[2])
    if (line.get("reason") or "").startswith("not found:"):
        fields["reason_code"] = ReasonCode.NOT_FOUND.value
    if kind := _kind_from_name(line["fuser"]):
        fields["fuser_kind"] = kind.value
    return fields


def _kind_from_name(name: str) -> FuserKind | None:
    """Returns None for a variant, whose name can be anything."""
    if name == "eager":
        return FuserKind.EAGER
    if name.startswith(FUNCTION_PREFIX):
        return FuserKind.FUNCTION
    if name in FUSERS or name.startswith("dynamo:"):
        return FuserKind.COMPILER
    if split_file_reference(name):
        return FuserKind.USER
    return None


def _with_null_in_ids(line: Any, shape: Any) -> Any:
    """Respells a null that a manifest wrote as `None`, so that the cell matches today's."""
    if '"None"' in json.dumps(shape):  # there it is text
        return line
    keys = [key for key in ("id", "group", "baseline") if line.get(key)]
    return line | {key: _NONE_IN_ID.sub("null", line[key]) for key in keys}


def _upgraded_line(line: Any) -> Any:
    return comparison(line) if "verdict" in line else record(line)


def _renamed(data: Any, new_ids: dict[str, str]) -> Any:
    if isinstance(data, dict):
        return {new_ids.get(key, key): _renamed(item, new_ids) for key, item in data.items()}
    if isinstance(data, list):
        return [_renamed(item, new_ids) for item in data]
    return new_ids.get(data, data)


def _sides_in_header(info: Any) -> dict[str, Any]:
    """Returns a comparison's base and head, from lines such as `base: v1 (591ed59 A subject)`."""
    checked_out = info.get("git_commit")
    sides = {}
    for match in filter(None, map(_SIDE_LINE.fullmatch, info.get("header") or ())):
        name, commit, python = match.groups()
        sides[name] = {"commit": commit or checked_out, "python": python}
    return sides


def _request_in_words(words: list[str]) -> dict[str, Any] | None:
    """Converts the command line that earlier releases saved in place of a request."""
    if not words or words[0] not in SAVED_KINDS:
        return None
    options = {one.flag: one for one in SAVED_KINDS[words[0]].options()}
    data: dict[str, Any] = {"command": words[0]}
    remaining = iter(words[1:])
    for word in remaining:
        if word == "--":
            data.setdefault("targets", []).extend(remaining)
        elif not word.startswith("-"):
            data.setdefault("targets", []).append(word)
        else:
            flag, attached, value = word.partition("=")
            if not word.startswith("--"):  # a short flag's value needs no `=`, as in -kmlp
                flag, attached, value = word[:2], word[2:], word[2:].removeprefix("=")
            if flag not in options:
                return None
            if options[flag].form is Form.SWITCH:
                data[options[flag].keyword] = True
            else:
                values = data.setdefault(options[flag].keyword, [])
                values.append(value if attached else next(remaining, ""))
    return data


def _planned(info: Any, folder: Path) -> list[str]:
    """Expands the saved manifest, since the first release did not list a run's cells."""
    words = info.get("command") or [""]
    if words[0] != "run" or any(word.startswith(_FILTERS) for word in words):
        return []
    ids = [cell_id for benchmark in info["benchmarks"] for cell_id in _ids_of(benchmark)]
    return ids if set(ids).issuperset(line["id"] for line in _saved_lines(folder)) else []


def _ids_of(benchmark: Any) -> Iterator[str]:
    axes = [benchmark[key] for key in _AXIS_OF_KEY]
    for shape, *values in itertools.product(benchmark["shapes"], *axes):
        ids = GroupIds(benchmark["name"], shape, dict(zip(_AXIS_OF_KEY.values(), values)))
        yield from (ids.cell(variant["fuser"]["name"]) for variant in benchmark["variants"])


def _saved_lines(folder: Path) -> list[Any]:
    """Returns those of a folder's results that can be parsed."""
    lines = []
    for path in (folder / RESULTS, folder / COMPARISON):
        with contextlib.suppress(OSError):
            data = path.read_bytes()
            for text in data.decode(json.detect_encoding(data), "replace").splitlines():
                with contextlib.suppress(ValueError, RecursionError):
                    lines.append(json.loads(text))
    return lines
