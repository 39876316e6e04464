"""The role of the untimed child that fuses a model anew, with other weights.

A fuser may rightly fold the weights into constants, and so not follow those that the check writes
into the timed child's model.
"""

from __future__ import annotations

from ..cell.model import BuiltModel
from ..check import shared_state
from ..check.cases import CaseRunner, write_weights
from ..check.trials import Case, Trial, recorded_trials
from ..contract.checks import RecordOtherWeights
from ..contract.messages import Assign, Saved
from ..preparation import PreparedCell
from ..state.snapshot import save
from .conversation import Conversation


def record_other_weights(
    assignment: Assign, job: RecordOtherWeights, driver: Conversation
) -> Saved:
    folder = job.recording.folder
    (trial,) = recorded_trials(folder, (Case.WEIGHTS,))

    def adjust(built: BuiltModel) -> BuiltModel:
        if job.recording.save_state:
            shared_state.load_state(built, folder)
        write_weights(built, trial.weights)
        return built

    cell = PreparedCell(
        assignment.workload, assignment.fuser, driver.start_phase, adjust, is_checked=True
    )
    cell.mark_dynamic(job.dynamic_dims)
    cases = CaseRunner(cell)
    cell.compile()
    save(cases.run(Trial(Case.WEIGHTS)), trial.results_file(folder))
    return Saved()
