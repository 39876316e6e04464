"""How commands show the setting `cache`, through the real code and the fake runner."""


def test_a_comparison_names_the_benchmarks_that_had_cold_caches(scripted):
    benchmarks = [{"model": "nets.py:a", "cache": "cold"}, {"model": "nets.py:b"}]
    scripted.write("bench.json", {"fusers": "eager", "benchmarks": benchmarks})
    base = scripted.commit(a=1)
    scripted.commit(a=1.001)
    result = scripted.call("compare", "bench.json", "--base", base)
    assert "Timed with cold caches: a\n" in result.stdout


def test_an_option_named_after_a_manifest_key_points_to_the_manifest(scripted):
    result = scripted.call("run", "mlp", "--cache", "cold")
    assert result.code == 2 and "set `cache` in a manifest" in result.stderr
