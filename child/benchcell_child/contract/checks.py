"""The messages of the untimed children that check a cell's outputs."""

from dataclasses import dataclass, field
from typing import Optional

from .codec import Message
from .messages import DynamicDims, Recording
from .outcomes import Word


class CheckStage(Word):
    """The steps of the output check. Each later one runs only for cells that failed so far."""

    TOLERANCE = "tolerance"
    DRAWS = "draws"
    FLOAT64 = "float64"
    NUDGES = "nudges"


class CheckScope(Word):
    """Which of a timed child's checked calls the reference looks at."""

    ALL_CALLS = "all-calls"
    SAME_VALUES = "same-values"  # not those on other input values
    FIRST_CALL = "first-call"


class CheckMethod(Word):
    """What accepted a cell's results, from the strictest to the most lenient."""

    TOLERANCE = "tolerance"
    FLOAT64 = "float64"
    NUDGES = "nudges"
    DRAWS = "draws"
    SNR = "snr"


@dataclass(frozen=True)
class Candidate:
    """The results that one timed child saved."""

    folder: str
    min_snr_db: Optional[float] = None  # if set, the signal-to-noise check replaces the tolerance
    failure: Optional[str] = None  # how the child failed on other input values, if it did
    min_cosine: Optional[float] = None  # these two apply only beside `min_snr_db`
    max_score_drop: Optional[float] = None
    is_calibrated: bool = False  # if so, the samples that calibrated it do not judge it


@dataclass(frozen=True)
class CheckOutputs(Message):
    """Asks a plain eager child to compare saved results with its own."""

    stage: CheckStage
    scope: CheckScope
    candidates: tuple[Candidate, ...]
    folder: str  # where one stage leaves what it has learnt for the next
    tolerance: Optional[float] = None
    ignore_outputs: tuple[str, ...] = ()
    state_from: Optional[str] = None  # the folder of a child whose weights and inputs to use


@dataclass(frozen=True)
class ReferenceFacts:
    """What the reference finds out about the eager model."""

    digest: int = 0  # of the weights and inputs
    random: bool = False
    repeatable: bool = True  # whether, for one seed, every call gives the same results
    differs_between_processes: bool = False  # even with the same weights and inputs
    unmatched_ignores: tuple[str, ...] = ()  # the paths in `ignore_outputs` that name no result


@dataclass
class Accuracy:
    """How close a cell's results are to eager's."""

    method: CheckMethod = CheckMethod.TOLERANCE
    max_abs_error: Optional[float] = None  # None if it is infinite, or the shapes differ
    tolerance: float = 0.0
    snr_db: Optional[float] = None  # of the worst float output; None if all are equal
    equal_share: Optional[float] = None  # of the integers and booleans, if there are any
    ignored: tuple[str, ...] = ()  # the paths that `ignore_outputs` left out
    cosine: Optional[float] = None  # the lowest of any item of a batch, in reduced precision
    score: Optional[float] = None  # from the factory's function, as eager's is
    eager_score: Optional[float] = None


@dataclass(frozen=True)
class CheckResult:
    """What the reference says about one candidate. It has passed if `problem` is None."""

    accuracy: Accuracy = field(default_factory=Accuracy)
    problem: Optional[str] = None  # why the cell is wrong
    is_numeric: bool = False  # whether a later stage may explain the problem
    passed_before_timing: bool = True
    unchecked: Optional[str] = None  # why a pass would not show that the results are right
    new_values_problem: Optional[str] = None  # why other input values proved nothing
    on_new_values: bool = False  # whether the problem appeared only on other input values
    on_other_weights: bool = False  # whether it appeared only with other weights
    trial_file: Optional[str] = None  # would hold the values of the call that has the problem
    fragile: Optional[str] = None  # how it fails on larger inputs, if it is right otherwise


@dataclass(frozen=True)
class RecordOtherWeights(Message):
    """Asks a child to make the check's call with other weights, and to fuse the model with them."""

    recording: Recording  # of the timed child, whose results of that call are replaced
    dynamic_dims: DynamicDims


@dataclass(frozen=True)
class OutputsChecked(Message):
    """The reply to CheckOutputs."""

    results: tuple[CheckResult, ...]  # one for each candidate
    facts: ReferenceFacts = field(default_factory=ReferenceFacts)
    sources: dict[str, str] = field(default_factory=dict)
