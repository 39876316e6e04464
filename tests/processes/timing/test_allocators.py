"""Real children have the allocator that an ordinary process has, with the user's own settings."""

import pytest

CHURN = """
import ctypes, torch
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p

def net(size=100_000, count=400):
    def forward(x):
        blocks = [ctypes.c_void_p(libc.malloc(size)) for _ in range(count)]
        for block in blocks:
            ctypes.memset(block, 1, size)
        for block in blocks:
            libc.free(block)
        return x
    return forward, torch.ones(1)
"""
OWN_SETTINGS = {
    "variable": {"MALLOC_MMAP_THRESHOLD_": "65536"},
    "tunable": {"GLIBC_TUNABLES": "glibc.malloc.mmap_threshold=65536"},
}


@pytest.fixture(scope="module")
def records(shared_project):
    shared_project.write("churn.py", CHURN)
    benchmarks = [{"name": name, "allocator": name} for name in ("auto", "steady", "system")]
    benchmarks += [{"name": name, "env": env} for name, env in OWN_SETTINGS.items()]
    benchmarks = [{"model": "churn.py:net", **benchmark} for benchmark in benchmarks]
    run = shared_project.run({"fusers": "eager", "check": False, "benchmarks": benchmarks})
    return {record["benchmark"]: record for record in run.records}


def faults(record):
    return record["processes"][0]["page_faults_per_call"]


@pytest.mark.parametrize("name", ["auto", "system", *OWN_SETTINGS])
def test_freed_memory_goes_back_to_the_kernel_as_in_any_process(records, name):
    assert (records[name]["allocator"], faults(records[name]) > 1000) == ("system", True)


def test_the_steady_allocator_keeps_freed_memory(records):
    assert (records["steady"]["allocator"], faults(records["steady"]) < 10) == ("steady", True)


def test_only_the_default_also_gives_the_steady_time_and_how_to_get_it(records):
    assert [name for name, record in records.items() if record["steady_time_s"]] == ["auto"]
    assert "MALLOC_TRIM_THRESHOLD_=" in str(records["auto"]["warnings"])


def test_the_memory_that_is_gated_is_the_same_in_every_heap(project):
    project.write(
        "clones.py",
        """
        import torch

        def net():
            parts = [torch.ones(1_500_000) for _ in range(3)]
            return (lambda x: [torch.full_like(one, 2) for one in parts][0][:1] + x), torch.ones(1)
        """,
    )
    project.write(
        "bench.json", {"fusers": "eager", "budget": 0, "benchmarks": {"model": "clones.py:net"}}
    )
    (line,) = project.call("compare", "bench.json", "--self", "--out", "out").comparisons.values()
    memory = line["metrics"]["memory"]
    assert memory["verdict"] == "same"
    assert [memory["base"], memory["head"]] == pytest.approx([36e6] * 2, abs=4e6)
