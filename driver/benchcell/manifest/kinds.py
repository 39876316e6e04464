"""The kinds of value that a setting can have: each is a JSON Schema and a parser.

A schema's description finishes the sentence "it must be ...", which is how errors use it.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from benchcell_child.contract import catalogue
from benchcell_child.contract.modes import MODES
from benchcell_child.contract.suggestions import closest_match

from ..errors import nearest
from ..masking import note_variables
from ..processes.machine.environment import RESERVED
from .reading import quantities, text
from .reading.values import Schema, Value


def _as_is(value: Value) -> Any:
    return value.data


def _unparsed(value: Value) -> Value:
    """Leaves the value to benchmarks.py, which has the model, variants or file that it needs."""
    return value


@dataclass(frozen=True)
class Kind:
    """A type of value. `parse` only sees values that the schema has accepted."""

    schema: Schema
    parse: Callable[[Value], Any] = _as_is
    show: Callable[[Any], str] = str  # writes a parsed value as a user would, for --help


def text_schema(description: str, **more: Any) -> Schema:
    """Any text that is not empty."""
    return {"type": "string", "minLength": 1, "description": description, **more}


def mapping_schema(description: str, properties: Schema, *required: str) -> Schema:
    """A mapping that may have these keys and no others."""
    return {
        "type": "object",
        "description": description,
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _either(*forms: Schema) -> Schema:
    description = " or ".join(form["description"] for form in forms)
    return {"anyOf": list(forms), "description": description}


def list_schema(item: Schema, fewest: int = 1) -> Schema:
    """A list, or a single item, which stands for a list of one."""
    array = {"type": "array", "items": item, "minItems": fewest, "description": "a list of them"}
    return _either(*item.get("anyOf", [item]), array)


def list_of(item: Kind, fewest: int = 1) -> Kind:
    """A list of one kind of value, parsed into a tuple."""
    return Kind(list_schema(item.schema, fewest), lambda v: tuple(map(item.parse, v.listed())))


def one_of(words: Iterable[str], parse: Callable[[Value], Any] = _as_is) -> Kind:
    """One of a fixed set of words."""
    allowed = list(words)
    description = f"one of {', '.join(allowed)}"
    return Kind({"type": "string", "enum": allowed, "description": description}, parse)


def number(description: str, **bounds: float) -> Kind:
    """A number. The bounds are JSON Schema's, such as `minimum`."""
    return Kind({"type": "number", **bounds, "description": description})


def integer(lowest: int, highest: int, noun: str = "a whole number") -> Kind:
    """A whole number from `lowest` to `highest`, inclusive."""
    description = f"{noun} from {lowest} to {highest}"
    bounds = {"minimum": lowest, "maximum": highest}
    return Kind({"type": "integer", **bounds, "description": description})


def _quantity_schema(description: str) -> Schema:
    return {"type": ["string", "number"], "description": description}


def _parse_words(value: Value) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(value.data))
    except ValueError as error:
        raise value.error(f"{str(error).lower()}; write the words as in a shell") from None


def _parse_dtype(value: Value) -> str:
    return str(catalogue.DTYPE_ALIASES.get(value.data, value.data))


def _parse_device(value: Value) -> str:
    """Accepts an unknown device, which may be a plug-in's, unless it looks like a typo."""
    name = str(value.data).lower().replace(" ", "")
    device_type = name.partition(":")[0]
    meant = "cuda" if device_type == "gpu" else device_type
    is_typo = device_type not in catalogue.DEVICES and closest_match(meant, catalogue.DEVICES)
    if is_typo or not re.fullmatch(r"[a-z_]+(:\d+)?", name) or name.startswith("cpu:"):
        raise value.error(f"{value.data!r} is not a device; {nearest(meant, catalogue.DEVICES)}")
    return name


def _parse_folder(value: Value) -> str:
    path = text.locate(value.data, value.source.folder)
    folder = value.source.paths.folder(path)
    if folder is None:
        raise value.error(f"there is no folder {text.shown(path)}")
    return str(folder)


def _parse_env(env: Value) -> dict[str, str]:
    note_variables(env.data.items())
    for name, value in env.data.items():
        if not name or "=" in name or "\0" in name + value:
            raise env[name].error("this cannot be an environment variable")
        if name in RESERVED:
            fix = "set `threads` instead" if "THREADS" in name else "each child has its own folder"
            raise env[name].error(f"benchcell sets this variable; {fix}")
    return {name: env.source.paths.variable(value) for name, value in env.data.items()}


BOOLEAN = Kind({"type": "boolean", "description": "true or false"})
DURATION = Kind(
    _quantity_schema("a duration such as 90s or 5m"), quantities.duration, quantities.duration_text
)
DURATION_OR_ZERO = Kind(DURATION.schema, quantities.duration_or_zero, DURATION.show)
SIZE = Kind(_quantity_schema("a size such as 2GB"), quantities.size)
PERCENTAGE = Kind(
    _quantity_schema("a percentage such as 2%"), quantities.fraction, quantities.fraction_text
)
FOLDER = Kind(text_schema("a folder"), _parse_folder)
OUTPUT_PATH = Kind(text_schema('the path of an output in quotes, such as "output[1]"'))
MODULE = Kind(text_schema("a module's name", pattern=r"^[^\W\d][\w.]*$"))
ENV = Kind(
    {
        "type": "object",
        "description": "a mapping of variables to their values",
        "additionalProperties": {"type": ["string", "number", "boolean"], "description": "text"},
    },
    _parse_env,
)

USUAL_LATENCY_CALLS = 1000  # the fewest that give a 99th percentile
LATENCY = Kind(
    _either(integer(0, 10**6, "a number of calls").schema, BOOLEAN.schema),
    lambda value: USUAL_LATENCY_CALLS if value.data is True else int(value.data),
)

MODE = one_of(tuple(MODES))
DTYPE = one_of([*catalogue.DTYPES, *catalogue.DTYPE_ALIASES], _parse_dtype)
DEVICE = Kind(
    text_schema("a device such as cpu, cuda or cuda:1", examples=list(catalogue.DEVICES)),
    _parse_device,
)
THREADS = Kind(
    _either(integer(1, 4096, "a number").schema, {**one_of(["all"]).schema, "description": "all"})
)
DYNAMIC = one_of(catalogue.DYNAMIC)
TOLERANCE = number("a number such as 1e-3", minimum=0)
DECIBELS = number("a number of decibels")

SHAPES = Kind(
    _either(
        {"type": "array", "minItems": 1, "description": "a list of shapes"},
        {"type": "object", "description": "a mapping of axes"},
        text_schema("the path of a CSV or JSON file"),
    ),
    _unparsed,
)
SKIP_LIST = Kind(text_schema("the path of a skip list of PyTorch's"), _unparsed)

_FUSER_NAME = text_schema(
    "a fuser's name, dynamo:BACKEND, FILE.py:FUNCTION or fn:FILE.py:NAME",
    examples=list(catalogue.FUSERS),
)
_VARIANT = mapping_schema(
    "a variant such as {name: frozen, use: inductor, options: {freezing: true}}",
    {
        "name": text_schema("the variant's name in results"),
        "use": _FUSER_NAME,
        "function": text_schema("FILE.py:NAME, a function to time in place of the model"),
        "options": {"type": "object", "description": "a mapping"},
        "compile_mode": one_of(catalogue.COMPILE_MODES).schema,
        "fullgraph": BOOLEAN.schema,
        "quantize": one_of(catalogue.SCHEMES).schema,
        "dtype": DTYPE.schema,
        "threads": THREADS.schema,
        "tolerance": TOLERANCE.schema,
        "min_snr_db": DECIBELS.schema,
        "env": ENV.schema,
        "python": text_schema("an interpreter"),
        "with": list_schema(text_schema("a pip requirement such as transformers==4.38.1")),
    },
    "name",
)
FUSER = Kind(_either(_FUSER_NAME, _VARIANT), _unparsed)


@dataclass(frozen=True)
class SkipRule:
    """One entry of `skip`. It skips the cells that match its shape and all of its axes."""

    place: str
    reason: str
    shape: dict[str, Any]
    axes: dict[str, tuple[Any, ...]]


_SKIP_AXES = {
    "benchmark": list_of(Kind(text_schema("a benchmark's name"))),
    "fuser": list_of(Kind(text_schema("a fuser's name"))),
    "mode": list_of(MODE),
    "dtype": list_of(DTYPE),
    "device": list_of(DEVICE),
    "threads": list_of(THREADS),
    "dynamic": list_of(DYNAMIC),
}


def _parse_skip_rule(rule: Value) -> SkipRule:
    axes = {axis: _SKIP_AXES[axis].parse(rule[axis]) for axis in rule.data if axis in _SKIP_AXES}
    return SkipRule(rule.place, rule.data["reason"], rule.data.get("shape", {}), axes)


SKIP_RULE = Kind(
    mapping_schema(
        "a rule such as {fuser: te, reason: tracing drops its control flow}",
        {
            **{axis: kind.schema for axis, kind in _SKIP_AXES.items()},
            "shape": {"type": "object", "description": "a mapping such as {batch: 64}"},
            "reason": text_schema("a few words that say why"),
        },
        "reason",
    ),
    _parse_skip_rule,
)

# The schemas that a manifest uses in several places. The published schema writes each once.
SHARED_SCHEMAS = {
    "mode": MODE.schema,
    "dtype": DTYPE.schema,
    "device": DEVICE.schema,
    "thread_count": THREADS.schema,
    "dynamic_choice": DYNAMIC.schema,
    "fuser_name": _FUSER_NAME,
    "variant": _VARIANT,
    "skip_rule": SKIP_RULE.schema,
}
WORDS = Kind({"type": "string", "description": "words as in a shell"}, _parse_words)
