"""Gives a model a form that takes and returns only tensors, as tracing and exporting need."""

from __future__ import annotations

import collections
import copy
import reprlib
from collections.abc import Iterator, MutableMapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..contract.recipe_options import Options
from ..state import nested, objects
from ..state.holdings import Holdings
from ..winner.calls import unmet, with_names
from .serving import Call, arguments_of

_TENSOR = Tensor  # stands in a structure for the next tensor


class _Container(NamedTuple):
    """The structure of a tuple, a list, a mapping or a plain object."""

    kind: type
    parts: tuple[tuple[Any, Any], ...]  # each key or attribute, with its value's structure
    original: Any


class _Again(NamedTuple):
    """Stands in a structure for something that has been met before."""

    position: int


class _Constant(NamedTuple):
    """Stands in a structure for a value that a graph can only hold as it is."""

    value: Any


def _contents(value: Any) -> dict[Any, Any] | None:
    """Returns what a container or a plain object holds, and None for anything else."""
    if isinstance(value, (MutableMapping, *objects.SEQUENCES)):
        return {key: item for _, key, item in objects.items(value)}
    is_leaf = isinstance(value, (*objects.SCALARS, *nested.NOT_DATA))
    return None if is_leaf or objects.has_hidden_state(type(value)) else objects.attributes(value)


def _set_contents(target: Any, contents: dict[Any, Any]) -> None:
    if isinstance(target, (list, collections.deque)):
        target.clear()
        target.extend(contents.values())
        return
    is_mapping = isinstance(target, MutableMapping)
    for key in (_contents(target) or {}).keys() - contents.keys():
        target.pop(key) if is_mapping else object.__delattr__(target, key)
    for key, item in contents.items():
        target.__setitem__(key, item) if is_mapping else object.__setattr__(target, key, item)


class _Flattener:
    """Splits values into their tensors and their structure."""

    def __init__(self, known: Sequence[Any] = ()) -> None:
        self.tensors: list[Tensor] = []
        self.constants: list[Any] = []
        self.met = list(known)  # the containers that can be changed, and the tensors, in order
        self._indices = {id(value): index for index, value in enumerate(known)}

    def structure(self, value: Any) -> Any:
        if id(value) in self._indices:
            return _Again(self._indices[id(value)])
        if isinstance(value, (torch.SymInt, torch.SymFloat)):
            raise TypeError("it returns a number that depends on a dynamic size; return a tensor")
        contents = None if isinstance(value, Tensor) else _contents(value)
        if contents is None and not isinstance(value, Tensor):
            self.constants.append(value)
            return _Constant(value)
        if not isinstance(value, tuple):
            self._indices[id(value)] = len(self.met)
            self.met.append(value)
        if contents is None:
            self.tensors.append(value)
            return _TENSOR
        parts = tuple((key, self.structure(item)) for key, item in contents.items())
        return _Container(type(value), parts, value)


def _built(structure: Any, tensors: Iterator[Tensor], met: list[Any]) -> Any:
    """Makes a value of this structure. `met` grows as a flattener's does."""
    if structure is _TENSOR:
        met.append(next(tensors))
        return met[-1]
    if not isinstance(structure, _Container):
        return met[structure.position] if isinstance(structure, _Again) else structure.value
    if issubclass(kind := structure.kind, tuple):
        parts = [_built(part, tensors, met) for _, part in structure.parts]
        return kind(*parts) if hasattr(kind, "_fields") else kind(parts)
    met.append(value := copy.copy(structure.original))
    _set_contents(value, {key: _built(part, tensors, met) for key, part in structure.parts})
    return value


def _tensors_in(structure: Any, value: Any, met: list[Any]) -> list[Tensor]:
    """Returns the tensors of a value that must have this structure. Raises ValueError if not."""
    if structure is _TENSOR and isinstance(value, Tensor):
        met.append(value)
        return [value]
    if isinstance(structure, _Container) and type(value) is structure.kind:
        contents = _contents(value) or {}
        if list(contents) == [key for key, _ in structure.parts]:
            met += [] if isinstance(value, tuple) else [value]
            parts = structure.parts
            return [x for key, part in parts for x in _tensors_in(part, contents[key], met)]
    if isinstance(structure, _Again) and met[structure.position] is value:
        return []
    is_constant = isinstance(structure, _Constant) and type(structure.value) is type(value)
    if is_constant and structure.value == value:
        return []
    if isinstance(structure, _Container):
        raise ValueError(
            f"{_UNLIKE}; it had a {structure.kind.__name__} of {[*dict(structure.parts)]}"
        )
    had = repr(structure.value) if isinstance(structure, _Constant) else "a tensor"
    raise ValueError(f"{_UNLIKE}; it had {had} where this call has {reprlib.repr(value)}")


_UNLIKE = (
    "the graph needs inputs like the example's: the same arguments, keys, numbers, dtypes and "
    "shapes, with a tensor passed twice wherever the example did that"
)


def flat_inputs(inputs: Any) -> tuple[Tensor, ...]:
    """Returns each distinct tensor in a set of inputs."""
    flattener = _Flattener()
    flattener.structure(arguments_of(inputs))
    return tuple(flattener.tensors)


class Graph:
    """A model as `module`, which takes the tensors `args`. Its first call shows its outputs.

    Those are the tensors of the model's output, and then those that it has put into its inputs. A
    compiler would otherwise drop the work of updating a cache that is passed as an input.
    """

    def __init__(self, model: Any, samples: Sequence[Any], options: Options) -> None:
        example, self._samples = samples[0], samples
        flattener, self._keywords = _Flattener(), list(arguments_of(example)[1])
        self._inputs = flattener.structure(arguments_of(example))
        self.args, self._constants = tuple(flattener.tensors), flattener.constants
        by_path = nested.tensors(example, "input")
        dims = {id(by_path[path]): dims for path, dims in (options.dynamic_dims or {}).items()}
        self.dynamic_dims: list[list[int]] = [dims.get(id(tensor), []) for tensor in self.args]
        self.conditions: list[str] = []  # on the shapes, which the fuser has relied on
        self.made_constant: str | None = None  # where a trace took a tensor's value as a constant
        paths = {id(tensor): path for path, tensor in reversed(by_path.items())}
        self.names = [paths.get(id(tensor), "input") for tensor in self.args]
        self.module = _module_of(model, lambda tensors: self._run(model, tensors))
        self.module.training = options.training

    def tensors_of_samples(self) -> list[tuple[Tensor, ...]]:
        return list(map(flat_inputs, self._samples))

    def general_args(self) -> tuple[Tensor, ...]:
        """Returns the sample with the fewest dynamic sizes of 1, which would become constants."""

        def ones(tensors: tuple[Tensor, ...]) -> int:
            return sum(x.shape[d] < 2 for x, dims in zip(tensors, self.dynamic_dims) for d in dims)

        forms = [x.dim() for x in self.args]
        alike = (one for one in self.tensors_of_samples() if [x.dim() for x in one] == forms)
        return min(alike, key=ones)

    def _run(self, model: Any, tensors: Sequence[Tensor]) -> Any:
        met: list[Any] = []
        args, kwargs = _built(self._inputs, iter(tensors), met)
        before = {i: _contents(one) for i, one in enumerate(met) if not isinstance(one, Tensor)}
        output = model(*args, **kwargs)
        now = {i: _contents(met[i]) for i in before}
        changed = {i: now[i] for i in now if _identities(now[i]) != _identities(before[i])}
        flattener = _Flattener(known=met)
        self._results = flattener.structure((output, changed))
        self._returned_constants, self.output_count = flattener.constants, len(flattener.tensors)
        flat = (
            flattener.tensors or tensors[:1] or [torch.zeros(())]
        )  # a trace must return something
        return flat[0] if len(flat) == 1 else tuple(flat)

    def copy_of_inputs(self) -> tuple[Any, list[Any]]:
        """Returns the example's arguments and keywords in new containers, and what is in them."""
        met: list[Any] = []
        return _built(self._inputs, iter(self.args), met), met

    def output(self, returned: Any, met: list[Any]) -> Any:
        """Returns the model's output, and changes the inputs' containers as the model would."""
        tensors = iter(returned if isinstance(returned, (tuple, list)) else (returned,))
        output, changed = _built(self._results, tensors, list(met))
        for index, contents in changed.items():
            _set_contents(met[index], contents)
        return output

    def wrap(self, run: Call) -> Call:
        """Returns a callable like the model. It refuses inputs that `run` would get wrong."""
        for value in (*self._constants, *self._returned_constants):
            if not isinstance(value, (*objects.SCALARS, type(None), type)):
                raise TypeError(
                    f"this code cannot pass a {type(value).__name__} to or from a graph"
                )
        expected = list(map(_form, self.args, self.dynamic_dims))
        given, known = self._inputs.parts[0][1].parts, set[object]()
        takes_tensors = all(part is _TENSOR for _, part in given) and not self._keywords
        gives_tensor = self._results.parts[0][1] is _TENSOR and takes_tensors

        def call(*args: Any, **kwargs: Any) -> Any:
            met, tensors = [*args, kwargs], list(args)
            if kwargs or not takes_tensors:
                met, kwargs = [], {x: kwargs[x] for x in self._keywords if x in kwargs} | kwargs
                tensors = _tensors_in(self._inputs, (args, kwargs), met)
            is_alike = len(tensors) == len(expected) and all(map(torch.is_tensor, tensors))
            if not is_alike or list(map(_form, tensors, self.dynamic_dims)) != expected:
                raise ValueError(f"{_UNLIKE}; its tensors were {expected}")
            if self.conditions and (shapes := tuple(x.shape for x in tensors)) not in known:
                if condition := unmet(self.conditions, shapes):
                    raise ValueError(f"the graph needs {with_names(condition, self.names)}")
                known.add(shapes)
            returned = run(*tensors)
            if gives_tensor:
                return returned if isinstance(returned, Tensor) else returned[0]
            return self.output(returned, met)

        return call


def _identities(contents: dict[Any, Any] | None) -> list[tuple[Any, int]]:
    return [(key, id(item)) for key, item in (contents or {}).items()]


def _form(tensor: Tensor, dynamic_dims: list[int]) -> tuple[Any, torch.dtype]:
    if not dynamic_dims:
        return tensor.shape, tensor.dtype
    return [None if i in dynamic_dims else n for i, n in enumerate(tensor.shape)], tensor.dtype


def _module_of(model: Any, run: Call) -> torch.nn.Module:
    class Flat(torch.nn.Module):
        def forward(self, *tensors: Tensor) -> Any:
            return run(tensors)

    module, holdings = Flat(), Holdings.of(model)
    module.parts = torch.nn.ModuleList(holdings.modules.values())
    for i, tensor in enumerate(holdings.tensors.values()):
        if tensor.requires_grad:  # the tracer refuses such a tensor as a constant
            module.register_buffer(f"held{i}", tensor)
    return module
