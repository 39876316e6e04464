"""Gives a loaded model its own arguments and outputs, as torch tensors or as NumPy arrays.

model.json describes each argument and the result. A whole number stands for a tensor: the graph's
inputs come first, and then its outputs. Anything else is {"constant": value}, {"list": [...]},
{"tuple": [...], "fields": [...]} or {"dict": [[key, ...], ...]}.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy

from .runtimes import Run

_NUMPY_RUNTIMES = ("onnxruntime", "openvino")
_MOST_KNOWN_SHAPES = 10_000


class Output(dict):  # type: ignore[type-arg]
    """A model's named outputs, which can be read by key, by attribute or by position."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the outputs are {list(self)}, and not {name!r}")
        return self[name]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) or (isinstance(key, int) and key not in self):
            return tuple(self.values())[key]
        return super().__getitem__(key)


def by_name(args: Sequence[Any], kwargs: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Returns each argument under its parameter's name, or else under its position."""
    given = {names[i] if i < len(names) else f"args[{i}]": value for i, value in enumerate(args)}
    if twice := given.keys() & kwargs.keys():
        raise TypeError(f"{twice.pop()} is given twice")
    return {**given, **kwargs}


def unmet(conditions: Sequence[str], shapes: Sequence[Sequence[int]]) -> str | None:
    """Returns the first of a graph's conditions on its inputs' shapes, `s`, that does not hold."""
    return next((text for text in conditions if not eval(text, {"s": shapes, "math": math})), None)


def with_names(condition: str, names: Sequence[str]) -> str:
    for position, name in enumerate(names):
        condition = condition.replace(f"s[{position}]", f"{name}.shape")
    return condition


def _is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _as_array(value: Any) -> Any:
    if isinstance(value, numpy.ndarray) or not _is_tensor(value):
        return value
    try:
        return value.numpy()
    except (TypeError, RuntimeError):  # it is on a GPU, needs a gradient, or NumPy lacks its dtype
        return (value.float() if "bfloat16" in str(value.dtype) else value).numpy(force=True)


def _as_tensor(value: Any) -> Any:
    if not isinstance(value, numpy.ndarray):
        return value
    return sys.modules["torch"].from_numpy(value if value.flags.carray else value.copy())


class _Call:
    """What both kinds of call do around the model."""

    def __init__(self, run: Run, described: dict[str, Any]) -> None:
        self._run, self._device, self._cast = run, described["device"], described["cast"]
        self._autocast = described["autocast"]
        self._torch: Any = None
        if described["runtime"] not in _NUMPY_RUNTIMES:
            self._torch = importlib.import_module("torch")

    def _for_torch(self, value: Any) -> Any:
        tensor = _as_tensor(value).to(self._device)
        is_cast = self._cast and tensor.is_floating_point()
        return tensor.to(getattr(self._torch, self._cast)) if is_cast else tensor

    def _in_torch(self, *args: Any, **kwargs: Any) -> Any:
        torch, kind = self._torch, self._device.partition(":")[0]
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.no_grad())
            if self._autocast:
                dtype = getattr(torch, self._autocast)
                stack.enter_context(torch.autocast(kind, dtype, cache_enabled=False))
            return self._run(*args, **kwargs)


class PythonCall(_Call):
    """Calls the model's own Python code, which takes whatever it always took."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        kinds = set()

        def convert(value: Any) -> Any:
            kinds.add(_is_tensor(value))
            return self._for_torch(value)

        args, kwargs = _mapped((args, kwargs), convert)
        returned = self._in_torch(*args, **kwargs)
        return _mapped(returned, _as_array) if kinds == {False} else returned


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, numpy.ndarray) or _is_tensor(value):
        return change(value)
    if isinstance(value, Mapping):
        kind = dict if type(value) is dict else Output
        return kind({key: _mapped(item, change) for key, item in value.items()})
    if isinstance(value, (list, tuple)):
        items = [_mapped(item, change) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if hasattr(value, "__dataclass_fields__"):
        return Output({name: _mapped(item, change) for name, item in vars(value).items()})
    return value


class GraphCall(_Call):
    """Calls an exported graph, and refuses every call that the graph would get wrong."""

    def __init__(self, run: Run, described: dict[str, Any]) -> None:
        super().__init__(run, described)
        self._names, self._defaults = described["parameters"], described["defaults"]
        self._arguments, self._result = described["arguments"], described["result"]
        self._inputs, self._conditions = described["inputs"], described["conditions"]
        self._known: set[tuple[Any, ...]] = set()  # the shapes and dtypes that have been accepted

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = by_name(args, kwargs, self._names) if args else kwargs
        if given.keys() != self._arguments.keys():
            self._require_arguments(given)
        inputs: list[Any] = [None] * len(self._inputs)
        for name, form in self._arguments.items():
            _take(given[name] if name in given else self._defaults.get(name), form, inputs, name)
        is_torch = any(map(_is_tensor, inputs))
        if not self._torch:
            inputs = list(map(_in_range, map(_as_array, inputs), self._inputs))
        key = tuple([(value.shape, value.dtype) for value in inputs])
        if key not in self._known:
            inputs = self._accepted(inputs, key)
        if self._torch:
            returned = self._in_torch(*(self._for_torch(x).contiguous() for x in inputs))
        else:
            returned = self._run(*inputs)
        outputs = returned if isinstance(returned, (list, tuple)) else [returned]
        convert = _as_tensor if is_torch else _as_array
        return _made(self._result, [*inputs, *map(convert, outputs)])

    def _require_arguments(self, given: Mapping[str, Any]) -> None:
        takes = f"this model was saved with the arguments {', '.join(self._arguments)}"
        for name, form in self._arguments.items():
            if name not in given and form != {"constant": self._defaults.get(name, ...)}:
                raise ValueError(f"{name} is missing; {takes}")
        for name in given.keys() - self._arguments.keys():
            if not _is_same(given[name], self._defaults.get(name, ...)):
                raise ValueError(f"{name} cannot be given; {takes}")

    def _accepted(self, inputs: list[Any], key: tuple[Any, ...]) -> list[Any]:
        """Returns the inputs in the graph's dtypes. Raises ValueError if it cannot take them."""
        converted = list(map(_fitted, inputs, self._inputs))
        if condition := unmet(self._conditions, [value.shape for value in inputs]):
            names = [expected["name"] for expected in self._inputs]
            shapes = ", ".join(f"{name} {list(x.shape)}" for name, x in zip(names, inputs))
            raise ValueError(f"this model needs {with_names(condition, names)}, and got {shapes}")
        if all(a is b for a, b in zip(inputs, converted)) and len(self._known) < _MOST_KNOWN_SHAPES:
            self._known.add(key)
        return converted


def _fitted(value: Any, expected: dict[str, Any]) -> Any:
    name, shape, wanted = expected["name"], expected["shape"], expected["dtype"]
    fits = len(shape) == value.ndim and all(a in (None, b) for a, b in zip(shape, value.shape))
    if not fits or any(size is None and not own for size, own in zip(shape, value.shape)):
        sizes = ", ".join("1 or more" if size is None else str(size) for size in shape)
        raise ValueError(f"{name} must have the shape [{sizes}], not {list(value.shape)}")
    dtype = str(value.dtype).removeprefix("torch.")
    if dtype == wanted:
        return value
    if wanted == "int64" and dtype == "int32":  # NumPy's default on some platforms
        return value.long() if _is_tensor(value) else value.astype(wanted)
    raise ValueError(f"{name} must have the dtype {wanted}, not {dtype}")


def _in_range(array: Any, expected: dict[str, Any]) -> Any:
    if (ends := expected["values"]) and array.size:
        # On a few numbers, Python is faster than NumPy.
        values = array.ravel().tolist() if array.size < 256 else (array.min(), array.max())
        if min(values) < ends[0] or max(values) > ends[1]:
            raise ValueError(f"{expected['name']} must hold numbers from {ends[0]} to {ends[1]}")
    return array


def _is_same(value: Any, constant: Any) -> bool:
    return type(value) is type(constant) and value == constant


def _take(value: Any, form: Any, inputs: list[Any], name: str) -> None:
    """Puts the tensors of an argument in their places, if it has the saved form."""
    if type(form) is int:
        if not (isinstance(value, numpy.ndarray) or _is_tensor(value)):
            raise ValueError(
                f"{name} must be a tensor or a NumPy array, not {type(value).__name__}"
            )
        if inputs[form] is not None and inputs[form] is not value:
            raise ValueError(f"{name} must be the very tensor that is passed before it")
        inputs[form] = value
    elif "constant" in form:
        if not _is_same(value, form["constant"]):
            raise ValueError(f"{name} must be {form['constant']!r}, with which the model was saved")
    elif "dict" in form:
        parts = dict(map(tuple, form["dict"]))
        contents = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
        if contents.keys() != parts.keys():
            raise ValueError(f"{name} must be a dict with the keys {list(parts)}")
        for key, part in parts.items():
            _take(contents[key], part, inputs, f"{name}[{key!r}]")
    else:
        items = form.get("list", form.get("tuple"))
        if not isinstance(value, (list, tuple)) or len(value) != len(items):
            raise ValueError(f"{name} must be a list or a tuple of {len(items)} items")
        for index, part in enumerate(items):
            _take(value[index], part, inputs, f"{name}[{index}]")


def _made(form: Any, tensors: Sequence[Any]) -> Any:
    if type(form) is int:
        return tensors[form]
    if "constant" in form:
        return form["constant"]
    if "dict" in form:
        return Output({key: _made(part, tensors) for key, part in form["dict"]})
    if "list" in form:
        return [_made(part, tensors) for part in form["list"]]
    items = [_made(part, tensors) for part in form["tuple"]]
    return _named_tuple(*form["fields"])(*items) if form["fields"] else tuple(items)


@functools.cache
def _named_tuple(*fields: str) -> Any:
    return collections.namedtuple("Output", fields, rename=True)
