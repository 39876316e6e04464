"""Real inductor, in one run, because setting the compiler up is slow."""

import pytest
from project import codes


@pytest.fixture(scope="module")
def compiled(shared_project):
    """The caller's cache variables name a folder that the run must neither use nor change."""
    cache = shared_project.path / "callers-cache"
    cache.mkdir()
    (cache / "precious").write_text("kept")
    frozen = {"name": "frozen", "use": "inductor", "options": {"freezing": True}}
    frozen |= {"compile_mode": "reduce-overhead", "fullgraph": True}
    typo = {"name": "typo", "use": "inductor", "options": {"freezng": True}}
    future = {"name": "future", "use": "inductor", "options": {"warp_drive": True}}
    manifest = {
        "fusers": "inductor",
        "budget": 0,
        "benchmarks": [
            {"model": "zoo.py:chain", "fusers": ["eager", "inductor", typo, future]},
            {"model": "zoo.py:chain", "name": "again"},
            {"model": "zoo.py:small", "fusers": [frozen]},
            {"model": "zoo.py:dropout", "modes": "backward"},
        ],
    }
    env = {"TORCHINDUCTOR_CACHE_DIR": str(cache), "TRITON_CACHE_DIR": str(cache)}
    return shared_project.standalone.run(manifest, quick=False, env=env)


def test_inductor_has_a_speedup_with_an_interval_and_its_evidence(compiled):
    record = compiled["chain/-/inductor"]
    assert (record["status"], record["baseline"]) == ("ok", "chain/-/eager")
    assert record["speedup"] and record["speedup_interval"]
    assert (record["evidence"]["graphs"], record["evidence"]["graph_breaks"]) == (1, 0)
    assert len({process["pid"] for process in record["processes"]}) == 5


def test_a_first_child_is_cold_even_after_a_cell_with_the_same_graph(compiled, shared_project):
    for cell in ("chain/-/inductor", "again/-/inductor"):
        assert compiled[cell]["evidence"]["cache_hits"] == 0
        assert compiled[cell]["compile_s"] > 0
        assert compiled[cell]["warm_compile_s"] is not None
    assert [p.name for p in (shared_project.path / "callers-cache").iterdir()] == ["precious"]
    shared_project.assert_nothing_left()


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


def test_without_a_compiler_inductor_is_skipped_and_strict_fails(project):
    manifest = {"benchmarks": {"model": "pointwise"}}
    result = project.standalone.run(manifest, "--strict", env={"CXX": "no-such"})
    record = result["pointwise/-/inductor"]
    assert (record["status"], record["skipped_by"], result.code) == ("skipped", "machine", 1)
    assert "C++ compiler" in record["reason"]
