"""The values that describe what a child runs: a workload, a fuser and a source tree."""

from dataclasses import dataclass, field
from typing import Any, Optional

from .paths import is_inside


@dataclass(frozen=True)
class Workload:
    """What a cell computes. The members of a group share it."""

    model: str
    shape: dict[str, Any] = field(default_factory=dict)
    mode: str = "eval"
    dtype: str = "native"
    device: str = "cpu"
    threads: int = 1
    seed: int = 0
    folder: str = ""  # where a `py:` model is looked for, after the import path
    dynamic: str = "static"
    files: dict[str, str] = field(default_factory=dict)  # where a built-in model's paths lead


@dataclass(frozen=True)
class Fuser:
    """One way of running a workload."""

    name: str
    use: str
    options: dict[str, Any] = field(default_factory=dict)
    compile_mode: Optional[str] = None
    fullgraph: bool = False
    quantize: Optional[str] = None

    @property
    def is_plain_eager(self) -> bool:
        return self.use == "eager" and self.quantize is None


@dataclass(frozen=True)
class Tree:
    """The source tree of one side of a comparison. Every path here has its links resolved."""

    root: str
    origin: str  # the user's working tree
    checkout_dirs: tuple[str, ...]  # folders that hold checkouts, one in each subfolder
    borrowed: tuple[str, ...] = ()  # files and folders that this side lacks, and takes from another

    def own(self, path: str) -> str:
        """This side's counterpart of a path in any of the trees."""
        for shelf in self.checkout_dirs:  # first, because a shelf may lie in the working tree
            if is_inside(path, shelf):
                return "/".join([self.root, *path[len(shelf) :].split("/")[2:]])
        return self.root + path[len(self.origin) :] if is_inside(path, self.origin) else path
