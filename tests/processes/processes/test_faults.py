"""Whatever a model does, its cell gets one record, and the others go on."""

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


def strike(fault, phase):
    return variant(f"{fault}-{phase}", "faults.py:strike", fault=fault, phase=phase)


@pytest.fixture(scope="module")
def run(shared_project, launch):
    dying = [strike(fault, phase) for fault in DEATHS for phase in CALL_PHASES]
    hanging = [strike("stubborn_hang", "compile"), strike("hang", "measure")]
    harmless = [strike("noisy", "compile"), strike("hangs_at_exit", "compile")]
    at_build = {"model": "faults.py:at_build", "fusers": "eager", "check": False}
    benchmarks = [
        {"model": "zoo.py:small", "fusers": ["eager", *dying, "jit"]},
        {"model": "zoo.py:chain", "fusers": [*hanging, *harmless], "timeout": 3},
        {**at_build, "shapes": {"fault": [*AT_BUILD, "kills_its_siblings"]}},
        {**at_build, "shapes": {"fault": "stops_itself"}, "timeout": 1},
        {**at_build, "shapes": {"fault": "-"}, "env": {"AT_IMPORT": "hang"}, "timeout": 1},
        {"model": "zoo.py:pure", "fusers": "eager", "check": False},
    ]
    return shared_project.run({"benchmarks": benchmarks}, "--launch", launch)


@pytest.mark.parametrize("phase", CALL_PHASES)
@pytest.mark.parametrize("fault", DEATHS)
def test_a_death_in_any_phase_is_crashed_with_its_cause(run, fault, phase):
    record = run[f"small/-/{fault}-{phase}"]
    assert (record["status"], record["phase"], record["time_s"]) == ("crashed", phase, None)
    assert DEATHS[fault] in record["reason"]
    assert ("about to fall" in record["reason"]) == (fault == "segv")


def test_the_rest_of_the_group_finishes(run):
    assert (run["small/-/jit"]["status"], run["small/-/jit"]["baseline"]) == ("ok", "small/-/eager")


@pytest.mark.parametrize("fault", AT_BUILD)
def test_a_fault_while_building_has_the_right_status(run, fault):
    record, (status, cause) = run[f"at_build/fault={fault}/eager"], AT_BUILD[fault]
    assert (record["status"], record["phase"]) == (status, "build")
    assert cause in record["reason"]


@pytest.mark.parametrize(
    ("cell", "phase", "function"),
    [
        ("at_build/fault=-/eager", "build", "hang"),
        ("at_build/fault=stops_itself/eager", "build", None),
        ("chain/-/stubborn_hang-compile", "compile", "hang"),
        ("chain/-/hang-measure", "measure", "hang"),
    ],
)
def test_a_hang_is_a_timeout_with_the_stack_in_the_log(run, cell, phase, function):
    assert (run[cell]["status"], run[cell]["phase"]) == ("timeout", phase)
    assert function is None or f" in {function}\n" in run.log(cell)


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
    assert len(run.records) == len({record["id"] for record in run.records}) == 35
    assert run.code == 1
    shared_project.assert_nothing_left()


def test_a_spawned_child_that_dies_or_hangs_gets_its_record(project):
    manifest = {"model": "zoo.py:small", "check": False, "timeout": 3}
    manifest["fusers"] = [strike("segv", "measure"), strike("hang", "measure")]
    records = project.run({"benchmarks": manifest}, "--launch", "spawn").records
    assert [(record["status"], record["phase"]) for record in records] == [
        ("crashed", "measure"),
        ("timeout", "measure"),
    ]
    project.assert_nothing_left()


def test_a_death_while_starting_is_crashed_in_phase_start(project):
    manifest = {"pythonpath": ".", "preload": "faults", "env": {"AT_IMPORT": "segv"}}
    (record,) = project.run({**manifest, "fusers": "eager", "benchmarks": {"model": "mlp"}}).records
    assert (record["status"], record["phase"]) == ("crashed", "start")
