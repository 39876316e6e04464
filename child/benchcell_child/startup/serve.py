"""Runs the one job that a child is given."""

from __future__ import annotations

import os

from ..contract import system
from ..contract.channel import Channel
from ..contract.checks import CheckOutputs, RecordOtherWeights
from ..contract.codec import Message
from ..contract.downloads import FindModel
from ..contract.messages import Assign, Prepare, SaveCode, SaveProfile
from ..contract.packages import TryPackage
from ..contract.side_outputs import CompareOutputs
from ..contract.subgraphs import CheckScript, DescribeMachine, RecordGraphs, WriteScript
from ..import_log import preloading
from ..roles.conversation import Conversation
from ..roles.download import find_model
from ..roles.extra_passes import save_code, save_profile
from ..roles.other_weights import record_other_weights
from ..roles.package import judge_package
from ..roles.reference import check_outputs
from ..roles.side_outputs import RERUN_JOBS, SIDE_JOBS, serve_side_job, set_up_process
from ..roles.subgraphs import check_subgraph, describe_machine, record_graphs, write_subgraph
from ..roles.timed import serve_timed
from ..timing import heap
from ..user_code import packages, relocation
from . import temp_folder


def serve(channel: Channel, assignment: Assign) -> None:
    """Applies the child's environment, and then receives its job and runs it."""
    system.bind_to_keeper()
    system.adopt_orphans()  # so that the memory of a detached grandchild still counts as ours
    os.environ.update(assignment.env)
    relocation.enter(assignment.tree, assignment.pythonpath)
    packages.follow(assignment.packages)
    temp_folder.enter()
    driver = Conversation(channel)
    if assignment.reports_imports:
        preloading.WATCH.report_to(driver.send, assignment.env)
    job = driver.receive()
    driver.report_variables()
    if isinstance(job, Prepare):
        heap.shuffle(job.heap_seed)
    elif isinstance(job, RERUN_JOBS):
        set_up_process(job)
    if assignment.workload.test and not isinstance(job, CompareOutputs):
        from ..suites.running import run_test  # it imports pytest

        run_test(assignment, job, driver, lambda: _do(assignment, job, driver))
    else:
        _do(assignment, job, driver)


def _do(assignment: Assign, job: Message | None, driver: Conversation) -> None:
    if isinstance(job, Prepare):
        serve_timed(assignment, job, driver)
    elif isinstance(job, CheckOutputs):
        driver.send(check_outputs(assignment, job, driver))
    elif isinstance(job, SIDE_JOBS):
        driver.send(serve_side_job(assignment, job, driver))
    elif isinstance(job, RecordOtherWeights):
        driver.send(record_other_weights(assignment, job, driver))
    elif isinstance(job, TryPackage):
        driver.send(judge_package(assignment, job, driver))
    elif isinstance(job, RecordGraphs):
        driver.send(record_graphs(assignment, job, driver))
    elif isinstance(job, WriteScript):
        driver.send(write_subgraph(assignment, job))
    elif isinstance(job, CheckScript):
        driver.send(check_subgraph(assignment, job, driver))
    elif isinstance(job, DescribeMachine):
        driver.send(describe_machine())
    elif isinstance(job, FindModel):
        driver.send(find_model(assignment.workload, job))
    elif isinstance(job, SaveProfile):
        driver.send(save_profile(assignment, job, driver))
    elif isinstance(job, SaveCode):
        driver.send(save_code(assignment, job, driver))
