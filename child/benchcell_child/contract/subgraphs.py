"""The messages with which `narrow` records a model's operators, and cuts subgraphs out of them."""

from dataclasses import dataclass, field
from typing import Optional

from .codec import Message
from .outcomes import Word

SCRIPT, TENSORS = "reproducer.py", "tensors.pt"
WRONG_KINDS = ("values", "storage")  # any other kind of fault is `slower`, or an exception's type


class Finding(Word):
    """What is wrong with a compiled cell."""

    SLOWER = "slower"
    WRONG = "wrong"
    ERROR = "error"


class Stage(Word):
    """The stages of torch.compile, in their order."""

    DYNAMO = "dynamo"
    AOT_AUTOGRAD = "aot_autograd"
    INDUCTOR = "inductor"


@dataclass(frozen=True)
class Operation:
    """One call of an ATen operator. Each tensor has a name, which only one call defines."""

    operator: str  # with its overload, as in `aten.add.Tensor`
    code: str = ""
    reads: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    elements: int = 0  # of its results
    location: str = ""  # the innermost line of the user's code, or else `site`
    site: str = ""  # the innermost line outside torch, which may be a library's
    in_backward: bool = False
    function: str = ""  # the public function of torch that the line called, if it is one
    module: str = ""  # the class of the innermost submodule that it ran in

    @property
    def name(self) -> str:
        return self.operator.rpartition(".")[0]

    @property
    def is_custom(self) -> bool:
        return not self.operator.startswith(("aten.", "prims.", "quantized.", "mkldnn."))


@dataclass(frozen=True)
class RecordGraphs(Message):
    """Asks a child to record one call of the graphs that a stage hands to the next."""

    folder: str
    stage: Stage
    is_checked: bool  # whether to make the call that the output check makes, or the timed one
    trial: Optional[str] = None  # the file of the checked call, if it is not the first


@dataclass(frozen=True)
class GraphsRecorded(Message):
    """The reply to RecordGraphs."""

    operations: tuple[Operation, ...] = ()
    graph_breaks: tuple[str, ...] = ()  # their locations
    knows_model: bool = False  # whether a script can import the model's code
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class WriteScript(Message):
    """Asks a child to write some recorded operations as a script, with their real inputs."""

    recording: str
    positions: tuple[int, ...]
    folder: str
    finding: Finding
    imports_model: bool = False  # for a fault that needs what the model's code registers
    is_steady: bool = False  # whether to time it under the steady allocator
    tolerance: Optional[float] = None
    kind: str = ""  # of the fault, once that is known
    slower_from: float = 1.0  # the ratio of times at which the script reports the fault
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    """Code to run before torch.compile, which may avoid a fault."""

    words: str
    code: str
    needs_model: bool = False  # if so, it means nothing to a subgraph
    cuts_overhead: bool = False  # whether it may lessen the fixed cost of a call


@dataclass(frozen=True)
class ScriptWritten(Message):
    """The reply to WriteScript."""

    function: str = ""  # the subgraph's source
    has_backward: bool = False
    changes: tuple[Change, ...] = ()


@dataclass(frozen=True)
class CheckScript(Message):
    """Asks a child to look for a script's fault, as the script itself does."""

    folder: str  # checks of one folder share its compile cache


@dataclass(frozen=True)
class ScriptChecked(Message):
    """The reply to CheckScript. Two faults are the same if they are of the same kind."""

    kind: str = ""  # empty if there is no fault
    detail: str = ""
    tensors: tuple[str, ...] = ()  # the names of the wrong ones


@dataclass(frozen=True)
class DescribeMachine(Message):
    """Asks a child for what PyTorch's bug template wants to know about the versions."""


@dataclass(frozen=True)
class MachineDescribed(Message):
    """The reply to DescribeMachine."""

    text: str = ""
