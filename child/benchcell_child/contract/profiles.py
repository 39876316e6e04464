"""The messages in which a timed child says where the time of a call goes."""

from dataclasses import dataclass, field
from typing import Optional

from .codec import Message
from .outcomes import Word

# In operators.json from an accelerator, this starts the name of an operator's time on the host.
HOST_PREFIX = "host: "


class Part(Word):
    """The kinds of place in which a call spends time."""

    LINE = "line"  # a line of the project's, with all the library code that it calls
    GRAPH = "graph"  # the graphs that torch.compile has compiled
    WRAPPER = "wrapper"  # torch.compile's guards and wrappers, up to the first graph break
    OUTSIDE = "outside"  # anything else, such as a TorchScript module or an optimizer's step


@dataclass(frozen=True)
class Place:
    """A line of source, or one of the other parts of a call."""

    part: Part
    file: str = ""  # relative to the project, or to the folder that holds its package
    line: int = 0
    function: str = ""
    text: str = ""  # the line's source, without its indentation

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Package:
    """Where a child has imported a top-level package from."""

    path: str
    version: str = ""


@dataclass(frozen=True)
class OperatorUse:
    """The calls of one operator with one set of shapes at one place, in one call of the model."""

    place: Place
    name: str
    shapes: str
    calls: float
    share: float  # of the place's time, with the operators that it calls
    forward: Optional[Place] = None  # in a backward pass, the place whose gradient it computes
    seconds: float = 0.0  # under the profiler


@dataclass(frozen=True)
class Note:
    """Something that torch.compile says about a line."""

    place: Place
    text: str


@dataclass(frozen=True)
class Kernel:
    """The kernels that inductor has generated for one set of operators."""

    seconds: float
    operators: tuple[Note, ...]  # each with its name, those with the most generated work first


@dataclass(frozen=True)
class CompilerNotes:
    """What torch.compile has done to a model."""

    graph_breaks: tuple[Note, ...] = ()  # with the reason
    recompiles: tuple[Note, ...] = ()  # of functions that still pay for it, with the failed guard
    nodes: tuple[Note, ...] = ()  # of its graphs, each with its operation and its result's shape
    kernels: tuple[Kernel, ...] = ()
    fixed_s: Optional[float] = None  # the time of a call without its kernels


@dataclass(frozen=True)
class ListPackages(Message):
    """Asks a child which packages it has imported."""


@dataclass(frozen=True)
class PackagesListed(Message):
    """The reply to ListPackages, by top-level name."""

    packages: dict[str, Package] = field(default_factory=dict)


@dataclass(frozen=True)
class TraceLines(Message):
    """Asks a child to time the lines of the project's code, in calls that take about this long."""

    seconds: float
    packages: tuple[str, ...] = ()  # the installed packages that count as the project's


@dataclass(frozen=True)
class LinesTraced(Message):
    """The reply to TraceLines. The places are those of OperatorsProfiled, or the first of them."""

    plain_s: float  # the time of a call that is not traced
    seconds: tuple[float, ...]  # at each place, in one call
    events: tuple[float, ...]  # how often the tracer ran there


@dataclass(frozen=True)
class ProfileOperators(Message):
    """Asks a child that has traced its lines for the operators that they call."""

    calls: int = 0  # if not 0, it gives the mean of this many, and not the median of a few


@dataclass(frozen=True)
class OperatorsProfiled(Message):
    """The reply to ProfileOperators."""

    places: tuple[Place, ...]
    operators: tuple[OperatorUse, ...] = ()
    guards_share: float = 0.0  # the fraction of the wrapper's time in which it checks guards
    formatting: tuple[Place, ...] = ()  # the places that turn a tensor into text
    entry: Optional[Place] = None  # where the model's function, or else its factory, starts
    compiler: CompilerNotes = field(default_factory=CompilerNotes)
