"""Children are built on several cores, but never at the cost of a figure or a row."""

from dataclasses import replace

import pytest
from fake_runner import FakeHost, Script, crash, group_of

from benchcell.measure.group import measure_group
from benchcell_child.contract.messages import Finished, Quantity
from benchcell_child.contract.outcomes import Phase, Status


class Watched(FakeHost):
    """Notes what the other children were doing whenever one was started."""

    def start_runner(self, member, job, *rest):
        self.beside.append((job.first, [one.phase for one in self.alive if not one.frozen]))
        return super().start_runner(member, job, *rest)


def measured(tmp_path, script=lambda member: Script(), cores=2, group=None):
    host = Watched(tmp_path, script)
    host.cpus, host.beside = cores, []
    return host, [one.record for one in measure_group(group or group_of("eager", "jit"), host)]


@pytest.mark.parametrize("cores", [1, 2, 3])
def test_each_child_that_is_being_built_has_a_core(tmp_path, cores):
    host, records = measured(tmp_path, cores=cores, group=group_of("eager", "a", "b", "c", "d"))
    assert max(len(phases) for _, phases in host.beside) == cores - 1
    assert {(one.status, len(one.processes)) for one in records} == {("ok", 5)}


def test_the_first_call_of_a_factory_runs_beside_compilers_only(tmp_path):
    host, _ = measured(tmp_path, cores=3, group=group_of("eager", "a", "b"))
    assert {phase for first, phases in host.beside if first for phase in phases} == {Phase.COMPILE}


def test_compile_times_come_from_the_first_child_and_from_the_later_ones(tmp_path):
    def report(child):
        return Finished({Quantity.COMPILE_TIME: [9.0, 1.0, 2.0, 2.0, 5.0][child]})

    _, (_, jit) = measured(tmp_path, lambda member: Script(report=report))
    assert (jit.compile_s, jit.warm_compile_s) == (9, 2)


def test_cores_are_counted_by_the_cells_threads(tmp_path):
    group = group_of("eager", "jit").with_each(lambda member: member.with_workload(threads=2))
    assert measured(tmp_path, cores=3, group=group)[0].built_together == 0


def test_a_users_fuser_is_built_alone(tmp_path):
    assert measured(tmp_path, group=group_of("eager", "mine.py:fuse"))[0].built_together == 0


def test_autotuning_is_done_alone(tmp_path):
    def tuned(member):
        return member.with_cell(fuser=replace(member.cell.fuser, compile_mode="max-autotune"))

    host, _ = measured(tmp_path, group=group_of("a", "b").with_each(tuned))
    assert [phases for first, phases in host.beside if first] == [[], []]


def test_a_model_that_cannot_be_built_beside_others_loses_nothing(tmp_path):
    host, records = measured(tmp_path, lambda member: Script(fails_beside_others=True))
    assert {(one.status, one.warnings, len(one.processes)) for one in records} == {("ok", (), 5)}
    assert host.built_together == 4


@pytest.mark.parametrize("status", [Status.SKIPPED, Status.ERROR, Status.TIMEOUT])
def test_a_compiler_that_fails_is_not_tried_again_and_leaves_the_others(tmp_path, status):
    failing = Script(fault=crash(Phase.COMPILE, status))
    host, (eager, jit) = measured(tmp_path, lambda m: failing if m.cell.id == "jit" else Script())
    assert (eager.status, jit.status, host.preparations["jit"]) == ("ok", status, 1)
