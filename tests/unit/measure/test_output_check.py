"""What the driver makes of the check's findings, of a changed clock and of edited files."""

import itertools

import pytest
from fake_runner import FakeHost, Script, crash, group_of

from benchcell.measure.group import measure_group
from benchcell.processes.faults import Fault
from benchcell.reports.remarks import footnotes
from benchcell_child.contract.checks import CheckResult
from benchcell_child.contract.messages import Finished, ModelFacts, NewValuesTried
from benchcell_child.contract.outcomes import Phase, ReasonCode, Status

UNCHECKED = Script(check=CheckResult(unchecked="nothing finite"))
CACHES = Script(new_values=NewValuesTried(gain_on_seen_values=50))


@pytest.fixture
def host(tmp_path):
    with FakeHost(tmp_path) as host:
        yield host


def measure(host, scripts, **stopping):
    host.script = lambda member: scripts[member.cell.id]
    return [result.record for result in measure_group(group_of(*scripts, **stopping), host)]


def codes(record):
    return {warning.code for warning in record.warnings}


def test_an_unchecked_cell_keeps_its_time_and_has_no_speedup(host):
    eager, jit = measure(host, {"eager": UNCHECKED, "jit": UNCHECKED})
    assert (jit.status, codes(jit), jit.time_s, jit.speedup) == ("ok", {"unchecked"}, 0.001, None)
    assert codes(eager) == set()


def test_nothing_has_a_speedup_over_an_unchecked_baseline(host):
    assert measure(host, {"jit": UNCHECKED, "te": Script()})[1].speedup is None


def test_a_comparison_still_gives_an_unchecked_cell_its_ratio(host):
    assert measure(host, {"base": UNCHECKED, "head": UNCHECKED}, threshold=0.05)[1].speedup == 1


def test_a_fuser_that_caches_is_a_fallback_unless_the_model_does(host):
    assert measure(host, {"eager": Script(), "jit": CACHES})[1].status == "fallback"
    eager, jit = measure(host, {"eager": CACHES, "jit": CACHES})
    assert (jit.status, codes(eager), codes(jit)) == ("ok", {"cached"}, {"cached"})


def test_work_in_the_background_is_wrong_unless_the_model_does_it_too(host):
    late = Script(facts=ModelFacts(work_after_call=0.5))
    assert measure(host, {"eager": Script(), "jit": late})[1].status == "wrong"
    records = measure(host, {"eager": late, "jit": late})
    assert [(record.status, codes(record)) for record in records] == [("ok", {"unfinished"})] * 2


def test_a_crash_on_values_that_the_reference_rejects_is_not_the_fusers_fault(host):
    script = Script(fault=crash(Phase.CHECK), check=CheckResult(new_values_problem="rejected"))
    record = measure(host, {"eager": Script(), "jit": script})[1]
    assert (record.status, record.speedup, record.accuracy["new_values"]) == ("ok", 1, False)
    assert "could not run" in record.accuracy["note"]
    assert [one.ask_factory for one in host.recordings] == [False, False, True]


@pytest.mark.parametrize(
    ("use", "on_the_factorys", "status"),
    [
        ("my.py:kernel", CheckResult(), "ok"),
        ("my.py:kernel", CheckResult(new_values_problem="no input could be changed"), "wrong"),
        ("my.py:kernel", CheckResult(problem="differs again", on_new_values=True), "wrong"),
        ("jit", CheckResult(), "wrong"),
    ],
)
def test_only_the_users_fuser_is_cleared_by_the_factorys_other_values(
    host, use, on_the_factorys, status
):
    def script(member):
        if any(one.ask_factory for one in host.recordings):
            return Script(check=on_the_factorys)
        return Script(check=CheckResult(problem="differs on derived values", on_new_values=True))

    host.script = script
    record = measure_group(group_of(use, quick=True), host)[0].record
    assert record.status == status
    assert "differs on derived values" in (record.reason or footnotes(record)[0])


def test_a_child_with_other_weights_is_recorded_again_with_them(host):
    record = measure(host, {"jit": Script(facts=ModelFacts(digest=7))}, quick=True)[0]
    assert (codes(record), len(record.processes)) == ({"nondeterministic"}, 1)
    assert [one.save_state for one in host.recordings] == [False, True]


@pytest.mark.parametrize(
    ("speed", "status"), [(1, "ok"), (0.001, "error"), (0.8, "error"), (2, "error")]
)
def test_a_clock_that_runs_at_another_speed_is_an_error(host, speed, status):
    assert measure(host, {"eager": Script(), "jit": Script(clock_speed=speed)})[1].status == status


def reading(versions):
    """Its children read these versions of one file."""
    return Script(report=lambda child: Finished(sources={"/m.py": next(versions)}))


def test_a_group_whose_file_is_edited_once_runs_again_on_the_new_version(host):
    script = reading(itertools.chain(["old"] * 3, itertools.repeat("new")))
    records = measure(host, {"eager": script, "jit": script})
    assert [(record.status, len(record.processes)) for record in records] == [("ok", 5)] * 2
    assert "/m.py changed" in host.notices[0]


def test_a_group_whose_file_keeps_changing_fails_and_names_it(host):
    script = reading(map(str, itertools.count()))
    for record in measure(host, {"eager": script, "jit": script}):
        assert (record.status, record.time_s) == ("error", None)
        assert "/m.py" in record.reason


def test_children_that_need_the_same_port_run_one_at_a_time(host):
    taken = Fault(Status.ERROR, "taken", Phase.COMPILE, reason_code=ReasonCode.IN_USE)
    host.script = lambda member: Script(fault=taken if host.alive else None)
    eager, jit = (result.record for result in measure_group(group_of("eager", "jit"), host))
    assert (eager.status, jit.status, codes(jit)) == ("ok", "ok", {"not-interleaved"})
