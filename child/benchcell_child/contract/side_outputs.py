"""The messages of the jobs that compare a cell's outputs between two sides.

CompareOutputs looks at what the timed children saved. Only if that differs is there a rerun, in
which each job gets a fresh child:

    on the base   RecordBase -> BaseRecorded, and perhaps FindDrawnTensors -> Saved
    on the head   RecordHead -> Saved
    on the base   JudgeHead -> OutputsCompared
"""

from dataclasses import dataclass
from typing import Optional

from .codec import Message
from .messages import DynamicDims
from .outcomes import Word


@dataclass(frozen=True)
class CompareOutputs(Message):
    """Asks a child to compare the results that a cell saved on two sides. It builds no model."""

    base_folder: str
    head_folder: str
    tolerance: Optional[float] = None
    ignore_outputs: tuple[str, ...] = ()
    side_folders: tuple[str, ...] = ()  # in a text, any of these paths equals any other


class Finding(Word):
    """How the head's results relate to the base's."""

    SAME = "same"
    CHANGED = "changed"
    BROKEN = "broken"  # changed in a tensor's shape, or to NaN or infinity
    ANOTHER_DRAW = "another-draw"  # they differ no more than the base's own random results do
    UNKNOWN = "unknown"  # they may differ
    NOTHING_TO_COMPARE = "nothing-to-compare"


@dataclass(frozen=True)
class OutputsCompared(Message):
    """The reply to CompareOutputs and to JudgeHead."""

    finding: Finding = Finding.SAME
    reason: Optional[str] = None


@dataclass(frozen=True)
class Rerun:
    """What the children of one rerun share."""

    folder: str  # where each leaves its files for the next
    dynamic_dims: DynamicDims
    in_eval_mode: bool = False  # put the modules in eval mode, which turns dropout off


@dataclass(frozen=True)
class RecordBase(Message):
    """Asks a child to save its weights and inputs, and the results of one call."""

    rerun: Rerun


@dataclass(frozen=True)
class BaseRecorded(Message):
    """The reply to RecordBase."""

    digest: int = 0  # as in ModelFacts
    has_other_tensors: bool = False  # than parameters and inputs


@dataclass(frozen=True)
class FindDrawnTensors(Message):
    """Asks a child to build the base with other random numbers, and to note what that changes."""

    rerun: Rerun


@dataclass(frozen=True)
class RecordHead(Message):
    """Asks a child to save the results of one call on the base's weights and inputs."""

    rerun: Rerun
    base_is_seeded: bool = True  # whether every process of the base builds the same tensors


@dataclass(frozen=True)
class JudgeHead(Message):
    """Asks a second process of the base to repeat the first one's call, and to judge the head's."""

    rerun: Rerun
    comparison: CompareOutputs
    allows_rounding: bool = True  # beyond the tolerance, as the output check does
