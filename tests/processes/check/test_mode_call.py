"""Mode `call` times a whole training step, and checks what the step changes."""

import pytest
from project import codes


def run_step(project, model, fusers, **settings):
    """Returns the records by the short name of their fuser."""
    names = [f"training_steps.py:{name}" if isinstance(name, str) else name for name in fusers]
    benchmark = {"model": f"training_steps.py:{model}", "fusers": ["eager", *names], **settings}
    records = project.run({"modes": "call", "benchmarks": [benchmark]}).records
    return {record["fuser"].rpartition(":")[2]: record for record in records}


def statuses(records):
    return {name: record["status"] for name, record in records.items()}


def test_a_fuser_that_leaves_out_the_update_is_wrong(project):
    records = run_step(project, "closure", ["updates_all_at_once", "skips_the_update"])
    assert list(statuses(records).values()) == ["ok", "ok", "wrong"]
    assert "and the fuser's does not" in records["skips_the_update"]["reason"]
    assert records["updates_all_at_once"]["accuracy"]["new_values"]
    eager = records["eager"]
    assert (eager["items_per_s"], eager["unit"]) == (pytest.approx(24 / eager["time_s"]), "samples")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "mistakes"),
    [
        ("closure", ["doubles_the_update", "scales_a_gradient", "freezes_statistics"]),
        ("passed_as_inputs", []),
        ("trainer", ["does_nothing"]),
        ("by_hand", ["does_nothing"]),
        ("no_update", ["does_nothing"]),
    ],
)
def test_every_style_of_step_gets_the_whole_check(project, model, mistakes):
    records = run_step(project, model, ["warms_up", *mistakes])
    assert statuses(records) == {"eager": "ok", "warms_up": "ok"} | dict.fromkeys(mistakes, "wrong")
    assert records["warms_up"]["accuracy"]["new_values"]
    assert not codes(records["eager"])


@pytest.mark.slow
def test_a_step_can_be_compiled_or_autocast_but_not_traced(project):
    variants = [
        {"name": "aot_eager", "use": "aot_eager"},
        {"name": "amp", "use": "eager", "dtype": "amp-bfloat16"},
        {"name": "jit", "use": "jit"},
    ]
    records = run_step(project, "closure", variants)
    assert list(statuses(records).values()) == ["ok", "ok", "ok", "skipped"]
