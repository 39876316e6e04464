"""The untimed children that help to compare a cell's outputs between two sides."""

from __future__ import annotations

import dataclasses

from ..cell.preparation import PreparedCell
from ..check.judge import Judge
from ..check.results import Key, Kind, Results
from ..check.trials import Case
from ..contract.messages import Assign, CompareOutputs, OutputsCompared, WeightsDigested
from ..state.contents import digest
from ..state.snapshot import load
from .conversation import Conversation


def compare_outputs(assignment: Assign, job: CompareOutputs) -> OutputsCompared:
    """Applies the output check's tolerance, with the base's results in the place of eager's."""
    base, head = comparable_parts(
        load(Case.BEFORE_TIMING.results_file(job.base_folder)),
        load(Case.BEFORE_TIMING.results_file(job.head_folder)),
    )
    if not base.values and not head.values:
        return OutputsCompared(unchecked="the model returns nothing")
    judgement = Judge(base, job.tolerance, assignment.workload.dtype, job.ignore_outputs).judge(
        head
    )
    return OutputsCompared(
        _about_the_base(judgement.problem),
        judgement.is_numeric,
        _about_the_base(judgement.unchecked),
    )


def comparable_parts(base: Results, head: Results) -> tuple[Results, Results]:
    """Leaves out the differences that a refactoring makes without changing any answer.

    These are the names of weights, the class that holds the outputs, and which inputs are used as
    scratch space.
    """
    old, new = _keys(base, Kind.GRADIENT), _keys(head, Kind.GRADIENT)
    renamed = [key for key in new if key not in old]
    gone = [key for key in old if key not in new]
    old_name = dict(zip(renamed, gone)) if len(renamed) == len(gone) else {}
    head_values = {old_name.get(key, key): value for key, value in head.values.items()}
    optional = [Kind.GRADIENT, Kind.CHANGE]
    if _keys(base, Kind.OUTPUT):
        optional.append(Kind.WRITTEN_INPUT)
    base_values = {
        key: value
        for key, value in base.values.items()
        if key in head_values or key.kind not in optional
    }
    return (
        dataclasses.replace(base, values=base_values),
        dataclasses.replace(head, values=head_values, custom_types=set()),
    )


def _keys(results: Results, kind: Kind) -> list[Key]:
    return [key for key in results.values if key.kind is kind]


def _about_the_base(text: str | None) -> str | None:
    return text and text.replace("eager", "the base")


def digest_weights(assignment: Assign, driver: Conversation) -> WeightsDigested:
    """Returns a checksum that does not depend on the order in which the weights are declared.

    Buffers are left out. They hold masks and tables, and a change to those is a change of code.
    """
    built = PreparedCell(assignment.workload, assignment.fuser, driver.start_phase).built
    buffers = {id(buffer) for module in built.modules for buffer in module.buffers()}
    tensors = [tensor for tensor in built.tensors().values() if id(tensor) not in buffers]
    return WeightsDigested(sum(digest([tensor]) for tensor in tensors))
