"""The role of the plain eager child that judges a saved package."""

from __future__ import annotations

from ..contract.messages import Assign
from ..contract.outcomes import Phase
from ..contract.packages import PackageTried, TryPackage
from ..packaging.trying import try_package
from ..preparation import PreparedCell
from .conversation import Conversation


def judge_package(assignment: Assign, job: TryPackage, driver: Conversation) -> PackageTried:
    cell = PreparedCell(assignment.workload, assignment.fuser, driver.start_phase)
    driver.start_phase(Phase.CHECK)
    return try_package(cell.built, job)
