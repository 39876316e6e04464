"""Variants with their own dtype, threads and bounds, through the fake runner."""

import pytest
from fake_runner import Script

from benchcell_child.contract.messages import ModelFacts

HALF = {"name": "half", "use": "eager", "dtype": "bfloat16"}


def test_a_variant_keeps_the_groups_baseline_and_its_record_says_what_ran(scripted):
    wide = {"name": "wide", "use": "eager", "threads": 2}
    scripted.write_manifest("a", fusers=["eager", HALF, wide])
    narrowed = Script(call_s=0.001, facts=ModelFacts(is_narrowed=True))
    scripted.behaviour = {"a/-/eager": 3, "a/-/half": narrowed}
    run = scripted.call("run", "bench.json")
    half, wide = run["a/-/half"], run["a/-/wide"]
    assert (half["dtype"], half["axes"], half["baseline"]) == ("bfloat16", {}, "a/-/eager")
    assert half["speedup"] == pytest.approx(3)
    assert (half["accuracy"]["method"], half["accuracy"]["min_snr_db"]) == ("snr", 25)
    assert (wide["threads"], wide["processes"][0]["cpus"]) == (2, [0, 1])
    assert half["processes"][0]["cpus"] == [0]
    assert "with dtype=bfloat16" in run.stdout and "with threads=2" in run.stdout


def test_only_a_variants_own_floor_selects_the_signal_to_noise_check(scripted):
    fusers = ["eager", "jit", {"name": "rough", "use": "jit", "min_snr_db": 12}]
    scripted.write_manifest("a", fusers=fusers, min_snr_db=30)
    run = scripted.call("run", "bench.json", "--quick")
    assert run["a/-/jit"]["accuracy"]["method"] == "tolerance"
    assert run["a/-/rough"]["accuracy"]["min_snr_db"] == 12


def test_a_skip_rule_matches_the_dtype_that_runs(scripted):
    scripted.write_manifest("a", fusers=["eager", HALF], skip={"dtype": "bfloat16", "reason": "no"})
    run = scripted.call("run", "bench.json", "--quick")
    assert [record["status"] for record in run.records] == ["ok", "skipped"]


def test_a_geometric_mean_never_mixes_baselines(scripted):
    scripted.write_manifest("a", fusers=["eager", "jit"], dtypes=["native", "bfloat16"])
    scripted.behaviour = {"a/-/eager": 8, "a/-/eager/dtype=bfloat16": 2}
    text = " ".join(scripted.call("run", "bench.json", "--quick").stdout.split())
    assert "jit: 8.00x over eager, on 1 of its 1 cell" in text
    assert "jit: 2.00x over eager dtype=bfloat16, on 1 of its 1 cell" in text
