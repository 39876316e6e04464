"""The codes of the warnings that a record can have. docs/results.md explains each one."""

from benchcell_child.contract.outcomes import Word


class WarningCode(Word):
    """The `code` of a warning in a record."""

    MUTATES_INPUTS = "mutates-inputs"
    DENORMALS = "denormals"
    NONDETERMINISTIC = "nondeterministic"
    NO_OUTPUT = "no-output"
    NOT_EAGER = "not-eager"
    UNCHECKED = "unchecked"
    UNSTABLE = "unstable"
    IMPRECISE = "imprecise"
    OVERSUBSCRIBED = "oversubscribed"
    NOT_INTERLEAVED = "not-interleaved"
    PAGE_FAULTS = "page-faults"
    NOT_FINITE = "not-finite"
    FRAGILE = "fragile"
    UNFINISHED = "unfinished"
    CACHED = "cached"
    UNEVEN = "uneven"
    LAUNCH_BOUND = "launch-bound"
    THROTTLED = "throttled"
    DEVICE_SHARED = "device-shared"
    DEVICE_FULL = "device-full"
