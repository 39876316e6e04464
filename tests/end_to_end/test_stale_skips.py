"""`--no-skip` says which skips are no longer needed."""


def test_no_skip_names_the_skips_that_have_gone_stale(project):
    project.write("list.yaml", "skip:\n  all:\n    # used to crash\n    - small\n    - raises\n")
    benchmarks = [{"model": "zoo.py:small"}, {"model": "zoo.py:raises"}]
    manifest = {"fusers": "eager", "skip_lists": "list.yaml", "benchmarks": benchmarks}
    stale = [
        line for line in project.run(manifest, "--no-skip").stderr.splitlines() if "stale" in line
    ]
    assert stale == [
        "benchcell: stale skip: small/-/eager is ok (list.yaml, skip.all: used to crash)"
    ]
