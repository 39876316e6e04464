"""The values that describe what a child runs: a workload, a fuser and a source tree."""

from dataclasses import dataclass, field, replace
from typing import Any, Optional

from .model_catalogue import has_checkpoints
from .modes import MODES, Mode
from .paths import is_inside

REDUCED_DTYPES = ("float16", "bfloat16", "amp-", "float8")  # how their names start
TEST_PREFIX = "pytest:"  # before the path of a suite, or the node id of one of its tests


@dataclass(frozen=True)
class Workload:
    """What a cell computes. Within a group, only a variant's dtype and threads differ."""

    model: str
    shape: dict[str, Any] = field(default_factory=dict)
    mode: str = "eval"
    dtype: str = "native"
    device: str = "cpu"
    threads: int = 1
    seed: int = 0
    folder: str = ""  # where a `py:` model is looked for, after the import path
    dynamic: str = "static"
    files: dict[str, str] = field(default_factory=dict)  # the real path of each file in the shape
    cache: str = "warm"  # or "cold": the device's caches are flushed before each timed call
    optimizer: str = "sgd"  # what updates the weights in mode train
    baseline_dtype: Optional[str] = None  # set only if a variant makes it differ from `dtype`
    real_weights: bool = False  # what a model by name gets if its shape has no `pretrained`
    # Why it gets random weights all the same. That is found out when its group is measured.
    missing_weights: Optional[str] = None
    texts: tuple[str, ...] = ()  # the lines of the file that the shape's `texts` names
    enlarged: int = 1  # how often the inputs are repeated along their first dimension
    # These two are found out when a test runs, as its threads and its device are.
    own_compiler: Optional[str] = None  # a fuser that needs the same set-up as the test does
    counted: bool = False  # whether a process may make only the calls that `pedantic` asks for

    @property
    def test(self) -> Optional[str]:
        """The node id, if the model is the function that a pytest test benchmarks."""
        return self.model[len(TEST_PREFIX) :] if self.model.startswith(TEST_PREFIX) else None

    def runs_as_in_pytest(self, fuser: "Fuser") -> bool:
        """Whether it is a test, and nothing is done to the function that it benchmarks."""
        is_unchanged = self.dtype == "native" and not self.baseline_dtype and fuser.is_plain_eager
        return self.test is not None and self.step.is_users_step and is_unchanged

    @property
    def generates(self) -> bool:
        """Whether a call is a whole generation, in which the model runs once for each token."""
        return self.model.startswith("hf:") and self.shape.get("task") == "generate"

    @property
    def wants_real_weights(self) -> bool:
        return has_checkpoints(self.model) and self.shape.get("pretrained", self.real_weights)

    @property
    def step(self) -> Mode:
        """What one call does, by the cell's mode."""
        return MODES[self.mode]

    @property
    def autocasts(self) -> bool:
        return self.dtype.startswith("amp-")

    @property
    def compute_dtype(self) -> str:
        """The name of the dtype that the cell casts or autocasts to, or `native`."""
        return self.dtype.removeprefix("amp-")

    @property
    def device_kind(self) -> str:
        """The device without its index, such as `cuda`."""
        return self.device.partition(":")[0]

    def in_baseline_dtype(self) -> "Workload":
        return replace(self, dtype=self.baseline_dtype or self.dtype, baseline_dtype=None)


@dataclass(frozen=True)
class Fuser:
    """One way of running a workload."""

    name: str  # as it appears in ids and tables
    use: str  # a fuser of the catalogue, `dynamo:NAME` or `FILE.py:FUNCTION`
    options: dict[str, Any] = field(default_factory=dict)
    compile_mode: Optional[str] = None
    fullgraph: bool = False
    quantize: Optional[str] = None
    function: Optional[str] = None  # `FILE.py:NAME`; the fuser is given it in place of the model
    # Whether it runs as in the file that `fastest` writes: with the model's own arguments and
    # outputs, and converting from the baseline's dtype.
    as_written: bool = False
    exports: Optional[str] = None  # a folder in which the ways of one search share their exports
    package: Optional[str] = None  # a folder in which to save it, for `fastest --output`
    prelude: str = ""  # code to run before torch.compile: a remedy that `narrow` is trying

    @property
    def is_plain_eager(self) -> bool:
        return self.use == "eager" and self.quantize is None and self.function is None

    @property
    def references(self) -> tuple[str, ...]:
        """The names by which the child finds its code. Those of the user's hold a path."""
        return (self.use, self.function) if self.function else (self.use,)


@dataclass(frozen=True)
class Overlay:
    """A folder of installed packages that come before the interpreter's own."""

    folder: str
    named: tuple[str, ...]  # the packages that were asked for; the others are their dependencies
    absent: tuple[str, ...] = ()  # the interpreter's packages that must not be imported


@dataclass(frozen=True)
class Tree:
    """The source tree of one side of a comparison. Its paths have symbolic links resolved."""

    root: str  # this side's folder
    origin: str  # the user's working tree
    checkout_dirs: tuple[str, ...]  # folders that hold checkouts, one in each subfolder
    borrowed: tuple[str, ...] = ()  # files and folders that this side lacks, and takes from another

    def is_in_a_checkout(self, path: str) -> bool:
        return any(is_inside(path, folder) for folder in self.checkout_dirs)

    def own(self, path: str) -> str:
        """Maps a path in the working tree or in any checkout to the same file in this tree.

        Any other path is returned unchanged.
        """
        for folder in self.checkout_dirs:  # first, because they may be inside the working tree
            if is_inside(path, folder):
                within_checkout = path[len(folder) :].split("/")[2:]
                return "/".join([self.root, *within_checkout])
        if is_inside(path, self.origin):
            return self.root + path[len(self.origin) :]
        return path
