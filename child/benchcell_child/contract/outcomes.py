"""The words that describe how a cell ended. Their values are saved in records."""

from enum import Enum


class Word(str, Enum):
    """An enum whose members compare, print and serialise as their strings."""

    def __str__(self) -> str:
        return str(self.value)


class Status(Word):
    """How a cell ended. docs/results.md explains each status."""

    OK = "ok"
    SKIPPED = "skipped"
    FALLBACK = "fallback"
    WRONG = "wrong"
    ERROR = "error"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    OOM = "oom"

    @property
    def failed(self) -> bool:
        """Whether a cell with this status makes the run fail."""
        return self not in (Status.OK, Status.SKIPPED, Status.FALLBACK)


class Phase(Word):
    """What a child is doing, in the order in which it happens."""

    START = "start"
    BUILD = "build"
    COMPILE = "compile"
    CHECK = "check"
    WARMUP = "warmup"
    MEASURE = "measure"


class Allocator(Word):
    """How glibc's malloc is set while a cell is timed."""

    AUTO = "auto"  # as in an ordinary process, and then steady if that may make a difference
    STEADY = "steady"  # it keeps freed memory in the process
    SYSTEM = "system"  # it is left as it is


class SkippedBy(Word):
    """Who decided that a cell is skipped."""

    RULE = "rule"
    SKIP_LIST = "skip-list"
    MODEL = "model"
    MACHINE = "machine"


class ReasonCode(Word):
    """A cause of failure that the driver acts on, so that it never has to read the reason."""

    NOT_FOUND = "not-found"  # the model's or the fuser's module or function does not exist
    BAD_SAMPLES = "bad-samples"  # eager fails on a sample, or the `score` function fails
    IN_USE = "in-use"  # another process holds a port or a lock that the model needs
