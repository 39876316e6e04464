"""Keeps secrets out of everything that is saved or shown.

A secret is a password or token in a URL, or the value of a variable that is named like one. Such
a value may also be an ordinary name or number, as with CACHE_KEY=inductor. So that results stay
whole, there is a function for each kind of text:

- `masked` is for text from elsewhere, such as a log, an error or a command. It masks the most.
- `masked_output` is for what benchcell lays out, whose own words and numbers it leaves alone.
- `masked_data` is for results. It changes no key, number, id, commit or hash.

What is known to be secret only grows, and is shared by the whole process.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ParamSpec, TypeVar

from .secret_values import Secret, Span, secrets_in_text, secrets_in_variable, url_spans

MASK = "[masked]"

# The keys of saved data whose text identifies something, and so must be saved as it is.
_LABELS = frozenset(
    {"id", "group", "benchmark", "fuser", "baseline", "baseline_fuser", "lossless_fuser", "ties"}
    | {"axes", "dtype", "device", "planned", "cell", "cells", "log", "machine", "torch", "started"}
    | {"git_commit", "commit", "good", "bad", "base", "head", "suspects", "culprits", "against"}
    | {"fingerprint", "sources", "files", "uncommitted", "benchcell", "code"}
)
# The keys under which all text, at any depth, comes from the user or from their code.
_FREE_TEXT = frozenset(
    {"reason", "message", "note", "untestable", "doubt", "graph_break_reasons", "title", "header"}
    | {"command", "request", "options", "kwargs", "env", "environment", "requirements"}
)
_HOLD_RECORDS = ("base", "head")  # these are labels in a bisect's step, and not in a comparison

_Value = TypeVar("_Value")
_Arguments = ParamSpec("_Arguments")

_secrets: dict[Secret, bool] = {}  # False for one that has turned out to be a name


def note_variables(variables: Iterable[tuple[str, str]]) -> None:
    """Learns the secrets among some environment variables."""
    for name, value in variables:
        for secret in secrets_in_variable(name, value):
            _secrets.setdefault(secret, True)


def note_command(words: Iterable[str]) -> None:
    """Learns the secrets of this process's environment, and those in a command's words."""
    note_variables(os.environ.items())
    for word in words:
        for secret in secrets_in_text(word):
            _secrets.setdefault(secret, True)
        if os.path.exists(path := word.partition(":")[0]):  # such as the file of `models.py:net`
            note_name(path)


def note_name(name: str) -> None:
    """Learns a text that labels results. A doubtful secret that is part of it is not masked."""
    for secret in _active():
        if not secret.is_certain and secret.spans(name):
            _secrets[secret] = False


def is_masked(value: object) -> bool:
    """Whether a saved text, or any text in saved data, has lost a secret."""
    return MASK in _as_json(value)


def masked(text: str) -> str:
    """Masks every secret in a text that benchcell did not write, or that quotes such text."""
    return _without(text, lambda secret: [*secret.spans(text), *secret.cut_spans(text)])


def masked_output(text: str) -> str:
    """Masks a report or a generated file. A plain word or number goes only beside its variable."""
    return _without(text, lambda secret: secret.spans(text, needs_name=secret.is_plain))


def masked_name(text: str) -> str:
    """Masks only what is certainly secret, in a text that is about to become part of an id."""
    return _without(text, lambda secret: secret.spans(text) if secret.is_certain else ())


def masked_data(value: _Value) -> _Value:
    """Masks the texts in dataclasses, dicts, lists and tuples. Returns a copy if any changes."""
    if not _may_hold_secret(_as_json(value)):
        return value
    _mapped(value, _note_label)
    result: _Value = _mapped(value, lambda text, mask: mask(text) if mask else text)
    return result


def masked_json(text: str, indent: int | None = None) -> str:
    """Does what `masked_data` does, to JSON that ends with a newline."""
    if not _may_hold_secret(text):
        return text
    try:
        data = json.loads(text)
    except ValueError:
        return masked(text)
    return json.dumps(masked_data(data), indent=indent) + "\n"


def masked_file(name: str, text: str) -> str:
    """Masks a file's content in the way that suits the suffix of its name."""
    if name.endswith(".jsonl"):
        return "".join(map(masked_json, re.findall(r".*\n|.+", text)))
    if name.endswith(".json"):
        return masked_json(text, indent=1)
    return masked(text) if name.endswith(".log") else masked_output(text)


@contextlib.contextmanager
def masked_errors() -> Iterator[None]:
    """Masks the message of an exception that leaves the block, and of those that led to it."""
    try:
        yield
    except Exception as error:
        _mask_error(error, set())
        raise


def entry_point(function: Callable[_Arguments, _Value]) -> Callable[_Arguments, _Value]:
    """Decorates a function of the Python API, so that its result and its errors are masked."""

    @functools.wraps(function)
    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Value:
        note_command(map(str, (*args, *kwargs.values())))
        with masked_errors():
            return masked_data(function(*args, **kwargs))

    return call


def _active() -> list[Secret]:
    return [secret for secret, is_secret in _secrets.copy().items() if is_secret]


def _may_hold_secret(text: str) -> bool:
    return bool(url_spans(text)) or any(secret.may_be_in(text) for secret in _active())


def _without(text: str, spans_of: Callable[[Secret], Iterable[Span]]) -> str:
    """Puts one mask in place of each run of secrets, which may overlap."""
    spans = [*url_spans(text), *(span for secret in _active() for span in spans_of(secret))]
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _as_json(value: object) -> str:
    return json.dumps(value, default=lambda item: getattr(item, "__dict__", None) or str(item))


_Mask = Callable[[str], str] | None  # None for a label


def _note_label(text: str, mask: _Mask) -> str:
    if mask is None:
        note_name(text)
    return text


def _mapped(value: Any, change: Callable[[str, _Mask], str], mask: _Mask = masked_output) -> Any:
    """Rebuilds data with each text passed to `change`, along with the mask for its place."""
    if type(value) is str:
        return change(value, mask)
    if type(value) in (list, tuple):
        return type(value)(_mapped(item, change, mask) for item in value)
    if isinstance(value, list):  # a subclass keeps its attributes
        copied = copy.copy(value)
        copied[:] = _mapped(list(value), change, mask)
        return copied
    if isinstance(value, Mapping):
        return {k: _mapped(item, change, _mask_under(k, item, mask)) for k, item in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return dataclasses.replace(value, **_mapped(fields, change, mask))
    return value


def _mask_under(key: str, item: object, outer: _Mask) -> _Mask:
    if outer is not masked_output:
        return outer
    if key in _LABELS and (key not in _HOLD_RECORDS or isinstance(item, str)):
        return None
    return masked if key in _FREE_TEXT else masked_output


def _mask_error(error: BaseException | None, seen: set[int]) -> None:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    error.args = _mapped(error.args, lambda text, _: masked(text))
    if isinstance(error, OSError) and isinstance(error.filename, str):
        error.filename = masked(error.filename)
    _mask_error(error.__cause__, seen)
    _mask_error(error.__context__, seen)
