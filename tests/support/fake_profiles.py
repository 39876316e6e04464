"""Scripted profiles: a program is a list of lines, each with its Python time and its operators."""

from dataclasses import dataclass, field

from benchcell_child.contract.profiles import (
    LinesTraced,
    OperatorsProfiled,
    OperatorUse,
    Part,
    Place,
)


@dataclass(frozen=True)
class Line:
    """A line of model.py, or another `part` of a call. Its times are in microseconds."""

    text: str = ""
    python_us: float = 0.0
    # By the operator's name and shapes, such as "aten::mm 8x8": its time and its number of calls.
    operators: dict[str, tuple[float, int]] = field(default_factory=dict)
    events: int = 1
    function: str = "forward"
    part: Part = Part.LINE

    @property
    def seconds(self):
        return (self.python_us + sum(us for us, _ in self.operators.values())) / 1e6


def places_of(program):
    return tuple(
        Place(line.part, "model.py", number, line.function, line.text)
        if line.part is Part.LINE
        else Place(line.part)
        for number, line in enumerate(program, 1)
    )


def seconds_of(program):
    return sum(line.seconds for line in program)


def turn_of(program, factor_of=lambda line: 1.0, event_s=0.0):
    seconds = [line.seconds * factor_of(line) for line in program]
    traced = tuple(s + event_s * line.events for s, line in zip(seconds, program))
    return LinesTraced(sum(seconds), traced, tuple(line.events for line in program))


def report_of(program, **fields):
    places = places_of(program)
    uses = tuple(
        OperatorUse(
            place, *operator.partition(" ")[::2], calls, us / 1e6 / line.seconds, None, us / 1e6
        )
        for place, line in zip(places, program)
        for operator, (us, calls) in line.operators.items()
    )
    return OperatorsProfiled(places, uses, **fields)
