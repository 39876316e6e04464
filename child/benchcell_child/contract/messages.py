"""Every message between the driver and a template or child.

The driver sends one request and waits for its reply.

    A new interpreter   Boot -> Build, then SetUpCompilers -> CompilersReady
    A template          Fork -> Forked, as often as children are needed
    A child             Assign, which has no reply, and then one of these jobs:
      timed             Prepare -> Prepared, WarmUp -> WarmedUp,
                        TakeTurn -> Turn (many times), for percentiles TimeSingleCalls ->
                        SingleCallsTimed (many times), Finish -> Finished,
                        and for a cell's first child, TryNewValues -> NewValuesTried.
                        It may be warmed up and take turns again, under the steady allocator
      profiled          a timed child whose turns are TraceLines -> LinesTraced. It first gets
                        ListPackages -> PackagesListed, and last ProfileOperators ->
                        OperatorsProfiled
      output check      one of the jobs in checks.py
      download          the job in downloads.py
      saved package     the job in packages.py
      two sides         one of the jobs in side_outputs.py
      narrowing         one of the jobs in subgraphs.py
      profile           SaveProfile -> Saved
      code dump         SaveCode -> Saved

suites.py has the messages that a pytest suite adds, and preloading.py those for sharing imports.

Before any reply, a child may send PhaseStarted, MemoryUsed and VariablesSet. It sends Failed in
place of a reply when it cannot continue. Tensors are passed in files, never in messages.
"""

from dataclasses import dataclass, field
from typing import Any, Optional

from .codec import Message
from .outcomes import Phase, ReasonCode, SkippedBy, Status, Word
from .workload import Fuser, Overlay, Tree, Workload

# The dimensions of each input that are dynamic, by the input's path.
DynamicDims = dict[str, list[int]]


class Quantity(Word):
    """Something that a child measures. The driver's metric table says how each is reported."""

    TIME = "time"  # seconds per call
    DEVICE_TIME = "device_time"  # seconds per call in which an accelerator is busy
    COMPILE_TIME = "compile_time"  # seconds
    FIRST_TOKEN = "first_token"  # the share of a generation that comes before its first token
    PEAK_MEMORY = "peak_memory"  # bytes
    NEEDED_MEMORY = "needed_memory"  # the same, without what the allocator holds but does not use
    BYTES = "bytes"  # read and written in a call, as the model declares
    FLOPS = "flops"  # floating-point operations in a call, as the model declares
    ITEMS = "items"  # such as tokens or images in a call, as the model declares


Readings = dict[Quantity, float]


# Starting a process


@dataclass(frozen=True)
class Boot(Message):
    """Asks a new interpreter to import torch and the libraries that its children share."""

    allocator: str
    tree: Optional[Tree]
    preload: tuple[str, ...]  # the user's modules; failing to import one is an error
    libraries: tuple[str, ...]  # those of built-in models; imported if they are installed
    overlay: Optional[Overlay] = None


@dataclass(frozen=True)
class Build(Message):
    """The versions of Python, torch and the libraries that an interpreter imported."""

    allocator: str
    python: str
    torch: str
    torch_commit: Optional[str] = None
    torch_built: int = 0  # differs between two local builds of one commit
    libraries: dict[str, str] = field(default_factory=dict)
    overlay: dict[str, str] = field(default_factory=dict)  # each package in it, imported or not


@dataclass(frozen=True)
class SetUpCompilers(Message):
    """Asks for the one-off work that depends on no model, such as importing inductor."""

    steps: tuple[str, ...]
    folder: str  # for precompiled headers


@dataclass(frozen=True)
class CompilersReady(Message):
    """The reply to SetUpCompilers."""

    threads: int  # a process with more than one cannot be forked safely


@dataclass(frozen=True)
class Fork(Message):
    """Asks a template for one child for each pair of descriptors (pipe, log) sent with it."""


@dataclass(frozen=True)
class Forked(Message):
    """The reply to Fork, with the pid of each new child."""

    pids: tuple[int, ...]


@dataclass(frozen=True)
class Assign(Message):
    """Tells a child which cell it serves. The next message names its job."""

    workload: Workload
    fuser: Fuser
    env: dict[str, str]  # its private cache and temp folders
    tree: Optional[Tree]
    pythonpath: tuple[str, ...]
    packages: tuple[str, ...] = ()  # those whose releases are being compared
    reports_imports: bool = False  # whether to send ImportsSeen once its model is built


# What a child may send at any time


@dataclass(frozen=True)
class PhaseStarted(Message):
    """Says what the child is doing now, so that a crash or a timeout can name the phase."""

    phase: Phase


@dataclass(frozen=True)
class MemoryUsed(Message):
    """Reports the child's peak memory, so that the driver can enforce its limit."""

    peak_bytes: int  # beyond what the child used when it was idle


@dataclass(frozen=True)
class VariablesSet(Message):
    """Reports environment variables, so that the driver can mask those that hold secrets."""

    values: dict[str, str]


@dataclass(frozen=True)
class Failed(Message):
    """Says why the child cannot continue. It is sent in place of a reply."""

    status: Status  # skipped, error or oom
    reason: str
    skipped_by: Optional[SkippedBy] = None
    reason_code: Optional[ReasonCode] = None
    needs: dict[str, Any] = field(default_factory=dict)  # values for its workload that would help


# The timed child


@dataclass(frozen=True)
class Recording:
    """Says where and how a timed child saves the results of its checked calls."""

    folder: str
    save_state: bool = False  # save its weights and inputs too, for the reference to use
    ask_factory: bool = False  # get other input values from the factory, and do not derive them
    needs_score: bool = False  # whether a bound is set on the factory's `score`


@dataclass(frozen=True)
class Prepare(Message):
    """Asks a child to build and compile its model."""

    first: bool  # a cell's first child also describes the model
    recording: Optional[Recording] = None  # None if its results are not checked
    dynamic_dims: DynamicDims = field(default_factory=dict)  # as the first child found them
    profiled: bool = False  # whether it will be asked for a profile
    names_kernels: bool = False  # whether that profile must trace inductor's kernels to lines
    heap_seed: int = 0  # chooses the layout of the heap


@dataclass(frozen=True)
class ModelFacts:
    """What a cell's first child finds out about the model."""

    digest: int = 0  # of the weights and inputs
    has_denormals: bool = False
    has_output: bool = True
    dynamic_dims: DynamicDims = field(default_factory=dict)
    # Whether its dtype is narrower than the baseline's. The digest is then of the wider values.
    is_narrowed: bool = False
    work_after_call: float = 0.0  # by Python threads, as a share of the call's own time
    items_taken: Optional[int] = None  # of an iterator that it returns and that does not end
    # Why a compiler that passes its proof does not serve the samples with one graph.
    recompiles: Optional[str] = None
    left_unfinished: Optional[str] = (
        None  # the type of a generator or future that a test's call gives
    )


@dataclass(frozen=True)
class Prepared(Message):
    """The reply to Prepare: the model is built and compiled."""

    shareable: bool = True  # whether other processes can use the device at the same time
    facts: Optional[ModelFacts] = None  # only from the first child
    turns: Optional[int] = None  # how many it can take, if its calls are counted


@dataclass(frozen=True)
class WarmUp(Message):
    """Asks a child to pin its threads, and to make untimed calls until their time settles."""

    cpus: tuple[int, ...]
    fewest_calls: int
    steady: bool = False  # whether to change to the steady allocator first


@dataclass(frozen=True)
class WarmedUp(Message):
    """The reply to WarmUp, with the time that a call now takes."""

    call_s: float  # of a pass over all the samples; with `cache: cold`, it includes the flushes
    slow_calls: int = 0  # how many calls came before the first one of normal speed


@dataclass(frozen=True)
class TakeTurn(Message):
    """Asks a child to time calls for about this long."""

    seconds: float
    rewarming_samples: int = 1  # how many untimed samples come first, unless calls are long


@dataclass(frozen=True)
class Calls:
    """Some calls in a row, and the time that they took together."""

    count: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Turn(Message):
    """The reply to TakeTurn, with what was measured in that turn."""

    readings: Readings
    started_at: float  # on the child's clock, which the driver compares with its own
    ended_at: float
    # Every call of the turn is in one of these three.
    timed: Calls
    cold: Calls = Calls()  # the first untimed ones, which met cold CPU caches
    untimed: Calls = Calls()  # the later untimed ones, and attempts that were taken again
    waited_s: float = 0.0  # the most of those times that threads spent waiting for a busy CPU
    calls_per_sample: int = 1
    page_faults_per_call: float = 0.0
    compiled: bool = False  # whether a compiler ran during the turn
    is_alone: bool = False  # whether nothing of the child's can run until its next request

    @property
    def time_s(self) -> float:
        return self.readings[Quantity.TIME]


@dataclass(frozen=True)
class TimeSingleCalls(Message):
    """Asks a child to time this many calls in a row, each by itself."""

    count: int


@dataclass(frozen=True)
class SingleCallsTimed(Message):
    """The reply to TimeSingleCalls, with the seconds of each call."""

    seconds: tuple[float, ...] = ()
    wall_seconds: tuple[float, ...] = ()  # with the time that other processes had the CPU


@dataclass(frozen=True)
class Finish(Message):
    """Asks a child for its final report."""

    weigh: bool = False  # whether to make a few more calls, to find the memory that they need


@dataclass(frozen=True)
class Provenance:
    """Where the code of one side of a comparison was imported from."""

    modules: dict[str, str] = field(default_factory=dict)  # the project's, with their paths
    foreign: tuple[str, ...] = ()  # files that were loaded from another side's tree
    installed: dict[str, str] = field(default_factory=dict)  # the project's, in site-packages
    own_code: bool = False  # whether anything came from this side's own tree


@dataclass(frozen=True)
class DeviceReport:
    """The state of an accelerator during a child's turns. What is not known is left empty."""

    uuid: Optional[str] = None
    driver: Optional[str] = None
    clocks_mhz: dict[str, int] = field(default_factory=dict)
    throttled_by: tuple[str, ...] = ()  # what held the clock down
    processes: Optional[int] = None  # how many are using the device, benchcell's own included
    allocation_retries: int = 0  # how often torch had to empty its cache to find memory


@dataclass(frozen=True)
class Finished(Message):
    """The reply to Finish: everything that the child has to report besides its turns."""

    readings: Readings = field(default_factory=dict)
    evidence: dict[str, Any] = field(default_factory=dict)  # that the fuser ran; saved as it is
    fallback: Optional[str] = None  # why the named fuser did not do the work
    not_eager: Optional[str] = None  # why an eager cell did not really run eagerly
    mutated_inputs: tuple[str, ...] = ()
    not_finite: Optional[str] = None  # names an output or gradient that held NaN or infinity
    unit: Optional[str] = None  # what the items are, if the readings have any
    threads: int = 1
    device_name: Optional[str] = None
    device: DeviceReport = field(default_factory=DeviceReport)
    provenance: Optional[Provenance] = None
    sources: dict[str, str] = field(default_factory=dict)  # a digest of each of the user's files
    # From a cell's first child: the stamp of each file of the project that it read, by path.
    files_read: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TryNewValues(Message):
    """Asks a child to call its model on other input values.

    It comes after Finish, because other values may take another branch, compile again or crash.
    """


@dataclass(frozen=True)
class NewValuesTried(Message):
    """The reply to TryNewValues. The results of the calls are in the saved recording."""

    gain_on_seen_values: Optional[float] = None  # how many times faster, if it caches results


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
    """The reply to a job that only writes files."""
