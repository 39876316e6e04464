"""Real inductor. The runs share one template, because setting the compiler up is slow."""

import pytest
from project import codes, variant


@pytest.fixture(scope="module")
def replicated(shared_project):
    """A full run, with the five replicates that an interval needs."""
    manifest = {"budget": 0, "benchmarks": {"model": "zoo.py:chain"}}
    return shared_project.run(manifest, quick=False)


@pytest.fixture(scope="module")
def compiled(shared_project, replicated):
    """A quick run. It comes after the full one, and compiles that run's graph again."""
    frozen = variant("frozen", "inductor", freezing=True)
    frozen |= {"compile_mode": "reduce-overhead", "fullgraph": True}
    typo = variant("typo", "inductor", freezng=True)
    future = variant("future", "inductor", warp_drive=True)
    benchmarks = [
        {"model": "zoo.py:chain", "fusers": ["inductor", typo, future]},
        {"model": "zoo.py:small", "fusers": [frozen]},
        {"model": "zoo.py:dropout", "modes": "backward"},
    ]
    return shared_project.run({"fusers": "inductor", "benchmarks": benchmarks})


def test_inductor_has_a_speedup_with_an_interval_and_its_evidence(replicated):
    record = replicated["chain/-/inductor"]
    assert (record["status"], record["baseline"]) == ("ok", "chain/-/eager")
    assert record["speedup"] and record["speedup_interval"]
    assert (record["evidence"]["graphs"], record["evidence"]["graph_breaks"]) == (1, 0)
    assert len({process["pid"] for process in record["processes"]}) == 5
    assert record["compile_s"] > 0 and record["warm_compile_s"] is not None


def test_a_first_child_is_cold_even_after_a_cell_with_the_same_graph(replicated, compiled):
    for result in (replicated, compiled):
        assert result["chain/-/inductor"]["evidence"]["cache_hits"] == 0


@pytest.mark.slow
def test_the_callers_cache_folder_is_not_touched_and_nothing_is_left(project):
    kept = project.write("callers-cache/precious", "kept")
    env = {"TORCHINDUCTOR_CACHE_DIR": str(kept.parent), "TRITON_CACHE_DIR": str(kept.parent)}
    manifest = {"fusers": "inductor", "benchmarks": {"model": "zoo.py:chain"}}
    assert project.standalone.run(manifest, env=env).records[0]["status"] == "ok"
    assert list(kept.parent.iterdir()) == [kept]
    project.assert_nothing_left()


def test_a_mode_and_options_both_reach_the_compiler(compiled):
    record = compiled["small/-/frozen"]
    assert record["status"] == "ok"
    assert record["evidence"]["flags"]["options"] == {"triton.cudagraphs": True, "freezing": True}


def test_a_misspelt_option_is_an_error_and_one_that_torch_lacks_is_skipped(compiled):
    assert compiled["chain/-/typo"]["status"] == "error"
    assert "did you mean 'freezing'" in compiled["chain/-/typo"]["reason"]
    assert compiled["chain/-/future"]["skipped_by"] == "machine"


def test_inductors_own_random_numbers_are_not_wrong(compiled):
    record = compiled["dropout/-/inductor/mode=backward"]
    assert (record["status"], codes(record)) == ("ok", {"nondeterministic"})


@pytest.mark.slow
def test_without_a_compiler_inductor_is_skipped_and_strict_fails(project):
    manifest = {"benchmarks": {"model": "pointwise"}}
    result = project.standalone.run(manifest, "--strict", env={"CXX": "no-such"})
    record = result["pointwise/-/inductor"]
    assert (record["status"], record["skipped_by"], result.code) == ("skipped", "machine", 1)
    assert "C++ compiler" in record["reason"]
