"""The values in which a child says where the time of a call goes."""

from dataclasses import dataclass
from typing import Optional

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


@dataclass(frozen=True)
class Note:
    """Something that torch.compile says about a line."""

    place: Place
    text: str


@dataclass(frozen=True)
class CompilerNotes:
    """What torch.compile has done to a model."""

    graph_breaks: tuple[Note, ...] = ()  # with the reason
    recompiles: tuple[Note, ...] = ()  # of functions that still pay for it, with the failed guard
    nodes: tuple[Note, ...] = ()  # of its graphs, each with its operation and its result's shape
