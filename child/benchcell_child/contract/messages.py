"""Every message between the driver and a template or child.

The driver sends one request and waits for its reply.

    A new interpreter   Boot -> Build, then SetUpCompilers -> CompilersReady
    A template          Fork -> Forked, as often as children are needed
    A child             Assign, which has no reply, and then one of these four jobs:
      timed             Prepare -> Prepared, WarmUp -> WarmedUp,
                        TakeTurn -> Turn (many times), Finish -> Finished
      reference         CheckOutputs -> OutputsChecked
      profile           SaveProfile -> Saved
      code dump         SaveCode -> Saved

Before any reply, a child may send PhaseStarted and MemoryUsed. It sends Failed in place of a
reply when it cannot continue. Tensors are passed in files, never in messages.
"""

from dataclasses import dataclass, field
from typing import Any, Optional

from .codec import Message
from .outcomes import Phase, ReasonCode, SkippedBy, Status, Word
from .workload import Fuser, Tree, Workload

# The dimensions of each input that are dynamic, by the input's path.
DynamicDims = dict[str, list[int]]


class Quantity(Word):
    """Something that a child measures. The driver's metric table says how each is reported."""

    TIME = "time"  # seconds a call
    COMPILE_TIME = "compile_time"  # seconds
    PEAK_MEMORY = "peak_memory"  # bytes
    BYTES = "bytes"  # read and written in a call, as the model declares
    FLOPS = "flops"  # floating-point operations in a call, as the model declares


Readings = dict[Quantity, float]


# Starting a process


@dataclass(frozen=True)
class Boot(Message):
    """Asks a new interpreter to import torch and the libraries that its children share."""

    allocator: str
    tree: Optional[Tree]
    preload: tuple[str, ...]  # the user's modules; failing to import one is an error
    libraries: tuple[str, ...]  # those of built-in models; imported if they are installed


@dataclass(frozen=True)
class Build(Message):
    """The versions of Python, torch and the libraries that an interpreter imported."""

    allocator: str
    python: str
    torch: str
    torch_commit: Optional[str] = None
    torch_built: int = 0  # differs between two local builds of one commit
    libraries: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class SetUpCompilers(Message):
    """Asks for the one-off work that depends on no model, such as importing inductor."""

    steps: tuple[str, ...]
    folder: str  # for precompiled headers


@dataclass(frozen=True)
class CompilersReady(Message):
    threads: int  # a process with more than one cannot be forked safely


@dataclass(frozen=True)
class Fork(Message):
    """Asks a template for one child for each pair of descriptors (pipe, log) sent with it."""


@dataclass(frozen=True)
class Forked(Message):
    pids: tuple[int, ...]


@dataclass(frozen=True)
class Assign(Message):
    """Tells a child which cell it serves. The next message names its job."""

    workload: Workload
    fuser: Fuser
    env: dict[str, str]  # its private cache and temp folders
    tree: Optional[Tree]
    pythonpath: tuple[str, ...]


# What a child may send at any time


@dataclass(frozen=True)
class PhaseStarted(Message):
    phase: Phase


@dataclass(frozen=True)
class MemoryUsed(Message):
    peak_bytes: int  # beyond what the child used when it was idle


@dataclass(frozen=True)
class Failed(Message):
    status: Status  # skipped, error or oom
    reason: str
    skipped_by: Optional[SkippedBy] = None
    reason_code: Optional[ReasonCode] = None


# The timed child


@dataclass(frozen=True)
class Prepare(Message):
    """Asks a child to build and compile its model."""

    first: bool  # a cell's first child also describes the model and saves its outputs
    outputs: Optional[str] = None  # the file for those outputs
    dynamic_dims: DynamicDims = field(default_factory=dict)  # as the first child found them


@dataclass(frozen=True)
class ModelFacts:
    """What a cell's first child finds out about the model."""

    digest: int = 0  # of the weights and inputs
    has_denormals: bool = False
    has_output: bool = True
    dynamic_dims: DynamicDims = field(default_factory=dict)


@dataclass(frozen=True)
class Prepared(Message):
    shareable: bool = True  # whether other processes can use the device at the same time
    facts: Optional[ModelFacts] = None  # only from the first child


@dataclass(frozen=True)
class WarmUp(Message):
    """Asks a child to pin its threads, and to make untimed calls until their time settles."""

    cpus: tuple[int, ...]
    fewest_calls: int


@dataclass(frozen=True)
class WarmedUp(Message):
    call_s: float
    slow_calls: int = 0  # how many calls came before the first one of normal speed


@dataclass(frozen=True)
class TakeTurn(Message):
    """Asks a child to time calls for about this long."""

    seconds: float


@dataclass(frozen=True)
class Turn(Message):
    readings: Readings
    calls_per_sample: int = 1
    page_faults_per_call: float = 0.0
    compiled: bool = False  # whether a compiler ran during the turn

    @property
    def time_s(self) -> float:
        return self.readings[Quantity.TIME]


@dataclass(frozen=True)
class Finish(Message):
    """Asks a child for its final report."""

    outputs: Optional[str] = None  # the file for the outputs of a call after the timing


@dataclass(frozen=True)
class Provenance:
    """Where the code of one side of a comparison was imported from."""

    modules: dict[str, str] = field(default_factory=dict)  # the project's, with their paths
    foreign: tuple[str, ...] = ()  # files that were loaded from another side's tree
    installed: dict[str, str] = field(default_factory=dict)  # the project's, in site-packages
    own_code: bool = False  # whether anything came from this side's own tree


@dataclass(frozen=True)
class Finished(Message):
    readings: Readings = field(default_factory=dict)
    evidence: dict[str, Any] = field(default_factory=dict)  # that the fuser ran; saved as it is
    fallback: Optional[str] = None  # why the named fuser did not do the work
    not_eager: Optional[str] = None  # why an eager cell did not really run eagerly
    mutated_inputs: tuple[str, ...] = ()
    threads: int = 1
    device_name: Optional[str] = None
    provenance: Optional[Provenance] = None
    sources: dict[str, str] = field(default_factory=dict)  # a digest of each of the user's files


# The reference child


class CheckStage(Word):
    """The steps of the output check. Each later one runs only for cells that failed so far."""

    TOLERANCE = "tolerance"
    DRAWS = "draws"
    FLOAT64 = "float64"
    NUDGES = "nudges"


@dataclass(frozen=True)
class Candidate:
    """The outputs that one timed child saved."""

    early_outputs: str
    late_outputs: str
    digest: int
    min_snr_db: Optional[float]  # set for a quantised cell


@dataclass(frozen=True)
class ReferenceFacts:
    """What the reference finds out about the eager model."""

    digest: int = 0
    random: bool = False
    repeatable: bool = False  # whether every call gives the same outputs


@dataclass(frozen=True)
class CheckOutputs(Message):
    """Asks a plain eager child to compare saved outputs with its own."""

    stage: CheckStage
    candidates: tuple[Candidate, ...]
    tolerance: Optional[float]
    folder: str  # where one stage leaves eager's outputs for the next
    facts: ReferenceFacts


@dataclass(frozen=True)
class CheckResult:
    accuracy: dict[str, Any] = field(default_factory=dict)  # saved as it is
    problem: Optional[str] = None
    in_gradient: bool = False  # whether the problem is in a gradient
    same_weights: bool = True


@dataclass(frozen=True)
class OutputsChecked(Message):
    results: tuple[CheckResult, ...]  # one for each candidate
    facts: ReferenceFacts = field(default_factory=ReferenceFacts)


# The extra, untimed children


@dataclass(frozen=True)
class SaveProfile(Message):
    """Asks a child to profile a few calls, and to save the trace in a folder."""

    folder: str
    dynamic_dims: DynamicDims
    call_s: float


@dataclass(frozen=True)
class SaveCode(Message):
    """Asks a child to save the compiler's graphs and generated kernels in a folder."""

    folder: str
    dynamic_dims: DynamicDims


@dataclass(frozen=True)
class Saved(Message):
    pass
