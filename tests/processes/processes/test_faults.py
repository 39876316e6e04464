"""Whatever a model does, its cell gets one record, and the other cells are still measured."""

import itertools
import time

import pytest
from project import variant

CALL_PHASES = ["compile", "check", "warmup", "measure"]
DEATHS = {"segv": "SIGSEGV", "exit0": "code 0", "half_message": "middle of a message"}
AT_BUILD = {
    **{fault: ("crashed", cause) for fault, cause in DEATHS.items()},
    "sys_exit": ("crashed", "code 0"),
    "sigkill": ("crashed", "SIGKILL"),
    "garbage_message": ("crashed", "not a message"),
    "closes_pipe": ("crashed", "closed its pipe"),
    "exit_behind_a_fork": ("crashed", "code 3"),
    "kills_its_group": ("crashed", "SIGTERM"),
    "kills_its_parent": ("crashed", "keeper"),
    "reads_stdin": ("error", "EOFError"),
    "cannot_allocate": ("oom", "allocate"),
    "device_out_of_memory": ("oom", "CUDA out of memory"),
}


def fails_in(fault, phase):
    return variant(f"{fault}-{phase}", "faults.py:fails_in_phase", fault=fault, phase=phase)


@pytest.fixture(scope="module")
def run(shared_project, launch):
    dying = [fails_in(fault, phase) for fault in DEATHS for phase in CALL_PHASES]
    harmless = [fails_in("noisy", "compile"), fails_in("hangs_at_exit", "compile")]
    at_build = {"model": "faults.py:at_build", "fusers": "eager", "check": False}
    benchmarks = [
        {"model": "zoo.py:small", "fusers": ["eager", *dying, "jit"]},
        {"model": "zoo.py:chain", "fusers": [fails_in("segv", "measure"), *harmless]},
        {**at_build, "shapes": {"fault": [*AT_BUILD, "kills_its_siblings"]}},
        {"model": "zoo.py:pure", "fusers": "eager", "check": False},
    ]
    return shared_project.standalone.run({"benchmarks": benchmarks}, "--launch", launch)


@pytest.mark.parametrize("phase", CALL_PHASES)
@pytest.mark.parametrize("fault", DEATHS)
def test_a_death_in_any_phase_is_crashed_with_its_cause(run, fault, phase):
    record = run[f"small/-/{fault}-{phase}"]
    assert (record["status"], record["phase"], record["time_s"]) == ("crashed", phase, None)
    assert DEATHS[fault] in record["reason"]
    assert ("about to crash" in record["reason"]) == (fault == "segv")


def test_the_rest_of_the_group_finishes(run):
    assert (run["small/-/jit"]["status"], run["small/-/jit"]["baseline"]) == ("ok", "small/-/eager")


@pytest.mark.parametrize("fault", AT_BUILD)
def test_a_fault_while_building_has_the_right_status(run, fault):
    record, (status, cause) = run[f"at_build/fault={fault}/eager"], AT_BUILD[fault]
    assert (record["status"], record["phase"]) == (status, "build")
    assert cause in record["reason"]


@pytest.mark.parametrize(
    ("model", "shape", "fuser", "phase", "in_the_log"),
    [
        ("hangs_at_import.py:net", {}, "eager", "build", " in hang\n"),
        ("faults.py:at_build", {"fault": "stops_itself"}, "eager", "build", "about to hang"),
        ("zoo.py:chain", {}, fails_in("escapes_and_hangs", "compile"), "compile", " in hang\n"),
        ("zoo.py:chain", {}, fails_in("hang", "measure"), "measure", " in hang\n"),
    ],
    ids=["importing", "stopped", "compiling", "measuring"],
)
def test_a_hang_is_a_timeout_with_the_stack_in_the_log(
    project, launch, model, shape, fuser, phase, in_the_log
):
    project.write("hangs_at_import.py", "import faults\nfaults.hang()\ndef net(): ...")
    benchmark = {"model": model, "shapes": [shape], "fusers": [fuser], "check": False}
    # On a busy machine a short timeout can end the child before it has reached its hang.
    for timeout_s in (0.5, 2, 8, 32):
        result = project.run({"benchmarks": benchmark, "timeout": timeout_s}, "--launch", launch)
        (record,) = result.records
        assert record["status"] == "timeout"
        if in_the_log in result.log(record["id"]):
            break
    assert in_the_log in result.log(record["id"])
    assert record["phase"] == phase


def test_a_suspended_driver_gives_no_false_timeout(project, monkeypatch):
    """A driver that was suspended sees its clock jump. Here it jumps a day, while a child waits."""
    gate = project.write("gate-1", "")
    real_clock = time.monotonic
    readings_since_the_jump = itertools.count()

    def jumping_clock():
        if not (project.path / "reached-1").exists():
            return real_clock()
        if next(readings_since_the_jump) == 5:
            gate.unlink()
        return real_clock() + 24 * 3600

    monkeypatch.setattr(time, "monotonic", jumping_clock)
    benchmark = {"model": "faults.py:gated", "shapes": {"n": 1}, "check": False}
    (record,) = project.run({"fusers": "eager", "benchmarks": benchmark}).records
    assert record["status"] == "ok"


def test_when_the_baseline_fails_the_others_keep_their_times(run):
    record = run["chain/-/hangs_at_exit-compile"]
    assert (record["status"], record["speedup"], record["baseline"]) == ("ok", None, None)
    assert record["time_s"] > 0


def test_a_flood_of_output_is_capped_and_keeps_its_start_and_end(run):
    log = run.log("chain/-/noisy-compile")
    assert run["chain/-/noisy-compile"]["status"] == "ok"
    assert len(log) < 600_000
    assert log.index("first words") < log.index("bytes left out") < log.index("last words")


def test_a_dead_template_is_replaced(run, launch):
    assert (run["pure/-/eager"]["status"], run["pure/-/eager"]["launch"]) == ("ok", launch)


def test_every_cell_has_one_record_and_nothing_is_left(run, shared_project):
    assert len(run.records) == len({record["id"] for record in run.records}) == 32
    assert run.code == 1
    shared_project.assert_nothing_left()


def test_a_spawned_child_that_dies_gets_its_record(project):
    benchmark = {"model": "zoo.py:small", "check": False, "fusers": [fails_in("segv", "measure")]}
    (record,) = project.run({"benchmarks": benchmark}, "--launch", "spawn").records
    assert (record["status"], record["phase"], record["launch"]) == ("crashed", "measure", "spawn")


def test_a_death_while_starting_is_crashed_in_phase_start(project):
    project.write("crashing/torch.py", "import ctypes; ctypes.string_at(0)")
    manifest = {"pythonpath": "crashing", "fusers": "eager", "benchmarks": {"model": "mlp"}}
    (record,) = project.run(manifest).records
    assert (record["status"], record["phase"]) == ("crashed", "start")
