"""Makes every call see the inputs that the factory built.

A model may write to a tensor, replace an entry of a dict, or grow a cache object. Whatever it is
seen to change is restored before each later call, outside the timer.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from ..failures import BadModel
from ..state import layouts, nested, objects
from ..state.saved_objects import (
    Saved,
    SavedTensor,
    WatchedObject,
    save_attributes,
    save_container,
    save_generator,
)
from .model import BuiltModel

# The values of each input tensor, by its path, in the form of its first part (see `layouts.parts`).
Values = dict[str, torch.Tensor]
_Named = list[tuple[str, Any]]  # objects with their paths

USE_RESET = "return {'reset': function} as the factory's third item, to undo that before each call"


def replaced_tensors(inputs: Any, before: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Returns the tensors that a call has put into its inputs, except in private attributes."""
    return {
        path: tensor
        for path, tensor in nested.tensors(inputs, "input").items()
        if tensor is not before.get(path) and "._" not in path
    }


class Inputs:
    """A model's inputs, with the saved state of every object in them."""

    def __init__(self, built: BuiltModel) -> None:
        self._inputs, self._reset = built.inputs, built.reset
        self._tensors_at_start = nested.tensors(built.inputs, "input")
        self._tensors: dict[str, SavedTensor] = {}
        self._module_tensors: list[SavedTensor] = []  # of the modules that are passed as inputs
        self._unchanged: list[tuple[str, Saved]] = []
        self._to_restore: list[Saved] = []
        self._watched: dict[str, WatchedObject] = {}
        self.mutated: set[str] = set()  # the paths of what the model has been seen to change
        # An optimiser is meant to change a parameter, even one that is also passed as an input.
        seen = {id(weight) for weight in built.trainable_weights().values()}
        seen |= {id(part) for module in built.modules for part in module.modules()}
        modules = self._save_all([("input", built.inputs)], seen, self._save)
        self._checked = list(self._tensors)  # the check takes the other samples one at a time
        others = [(f"samples[{i}]", inputs) for i, inputs in enumerate(built.samples) if i]
        modules += self._save_all(others, seen, self._save)
        while modules:
            inside = [x for path, module in modules for x in self._save_module(path, module)]
            modules = self._save_all(inside, seen, self._save_inside_module)

    @staticmethod
    def _save_all(named: _Named, seen: set[int], save: Callable[[str, Any], _Named]) -> _Named:
        """Saves objects and all that they hold, except modules. Returns those modules."""
        modules, waiting = [], collections.deque(named)
        while waiting:
            path, value = waiting.popleft()
            if id(value) in seen or isinstance(value, objects.SCALARS):
                continue
            seen.add(id(value))
            if isinstance(value, torch.nn.Module):
                modules.append((path, value))
            elif not isinstance(value, nested.NOT_DATA):
                waiting += [(path + step, item) for step, item in save(path, value)]
        return modules

    def _save_module(self, path: str, module: torch.nn.Module) -> _Named:
        """Saves which attributes and buffers a module has. Returns those, and its submodules."""
        if isinstance(module, torch.jit.ScriptModule):  # its attributes are not Python's
            return [(f"{path}.{name}", x) for name, x in module.named_buffers()]
        self._unchanged.append((path, save_attributes(module)))
        if buffers := save_container(module._buffers):
            self._unchanged.append((path, buffers))
        inside = [
            *objects.module_attributes(module).items(),
            *module.named_buffers(recurse=False),
            *module.named_children(),
        ]
        return [(f"{path}.{name}", item) for name, item in inside]

    def _save_inside_module(self, path: str, value: Any) -> _Named:
        """Like `_save`, but a module's tensors are only restored, and not varied or compared."""
        if isinstance(value, torch.Tensor):
            if not isinstance(value, torch.nn.Parameter) and not is_lazy(value):
                self._module_tensors.append(SavedTensor(value))
                self._unchanged.append((path, self._module_tensors[-1]))
            return []
        is_container = isinstance(value, (tuple, list, dict, collections.deque))
        return self._save(path, value) if is_container or nested.tensors(value) else []

    def _save(self, path: str, value: Any) -> _Named:
        """Saves one object. Returns the objects inside it that must be saved too."""
        tensor = layouts.as_tensor(value)
        if tensor is not None:
            self._tensors[path] = SavedTensor(tensor)
            self._unchanged.append((path, self._tensors[path]))
            return []
        if saved := save_generator(value):
            self._unchanged.append((path, saved))
            return []
        if saved := save_container(value):
            self._unchanged.append((path, saved))
        elif not isinstance(value, tuple) and objects.has_hidden_state(type(value)):
            self._watched[path] = WatchedObject(value)
            return []
        if type(value) not in (tuple, list, dict):
            self._unchanged.append((path, save_attributes(value)))
        inside = objects.children(value)
        if isinstance(value, (Mapping, list)):  # a subclass may have attributes besides its items
            inside += [(f".{name}", item) for name, item in objects.attributes(value).items()]
        return inside

    @property
    def need_restoring(self) -> bool:
        return bool(self._to_restore or self._reset)

    def restore(self) -> None:
        """Undoes the changes of the last call, and then calls the factory's `reset` function."""
        for saved in self._to_restore:
            saved.restore()
        if self._reset:
            self._reset()

    def find_changes(self, thorough: bool = True) -> list[str]:
        """Returns the paths of objects that are seen to change for the first time.

        From now on, `restore` restores them. Raises BadModel for one that cannot be restored.
        """
        changed = [(path, saved) for path, saved in self._unchanged if saved.changed(thorough)]
        for path, saved in changed:
            self._unchanged.remove((path, saved))
            self._to_restore.append(saved)
            self.mutated.add(path)
        if thorough and not self._reset:
            for path, watched in self._watched.items():
                if watched.keeps_changing():
                    raise BadModel(
                        f"every call changes {path}, a {type(watched.value).__qualname__} that "
                        f"benchcell cannot restore, so no two calls do the same work; {USE_RESET}"
                    )
        return [path for path, _ in changed]

    def written_by_last_call(self) -> dict[str, torch.Tensor]:
        """Returns the tensors that the last call changed or added. They are results of the call."""
        self.find_changes()
        written = {
            path: saved.tensor
            for path, saved in self._own_tensors().items()
            if path in self.mutated and saved.changed(thorough=True)
        }
        return {**written, **replaced_tensors(self._inputs, self._tensors_at_start)}

    def _own_tensors(self) -> dict[str, SavedTensor]:
        return {path: self._tensors[path] for path in self._checked}

    def tensors(self) -> dict[str, torch.Tensor]:
        """Returns each distinct tensor, and a tensor that views each NumPy array."""
        return {path: saved.tensor for path, saved in self._own_tensors().items()}

    def values(self) -> Values:
        """Returns the values that every call sees, on the CPU. They must not be written to."""
        copies = {path: layouts.parts(saved.copy) for path, saved in self._own_tensors().items()}
        return {path: parts[0].cpu() for path, parts in copies.items() if parts}

    def overwrite(self, values: Values) -> None:
        """Writes other values into the same tensors. Later calls see those values."""
        self.restore()
        for path, new in values.items():
            layouts.write(layouts.parts(self._tensors[path].tensor)[0], new)
        for saved in self._own_tensors().values():  # one may view another that was written
            saved.save()

    def bytes_of_copies(self, device: torch.device) -> int:
        """Returns the memory that the saved copies take on a device. It is not the model's."""
        tensors = [*self._tensors.values(), *self._module_tensors]
        parts = [part for saved in tensors for part in layouts.parts(saved.copy)]
        return sum(x.numel() * x.element_size() for x in parts if x.device.type == device.type)
