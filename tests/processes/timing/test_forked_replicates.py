"""Replicates that are forks of a prepared child, and the cases in which they must not be."""

import pytest

MODELS = """
import mmap, os, subprocess, threading, time, torch
from timed_turn import in_a_timed_turn

def plain(name="plain"):
    with open(f"{name}.builds", "a") as builds:
        builds.write("built\\n")
    return torch.nn.Linear(256, 256), torch.randn(256, 256)

def with_a_thread():
    threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
    return plain("thread")

def with_a_file():
    os.open(__file__, os.O_RDONLY)
    return plain("file")

def with_a_process():
    subprocess.Popen(["sleep", "600"])
    return plain("process")

def with_shared_memory():
    model, x = plain("shared")
    model.shared = mmap.mmap(-1, 4096)
    return model, x

def fails_in_a_fork():
    builder = os.getpid()

    def forward(x):
        assert os.getpid() == builder
        return x + 1
    return forward, torch.ones(4)

def reports_its_pages():
    weights, reported = torch.ones(1 << 20), set()

    def forward(x):
        if os.getpid() not in reported and in_a_timed_turn():
            reported.add(os.getpid())
            with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
                pagemap.seek((weights.data_ptr() // mmap.PAGESIZE + 2) * 8)
                print("own page", int.from_bytes(pagemap.read(8), "little") >> 56 & 1)
            buffer = torch.empty(1 << 18)
            print("offset", buffer.data_ptr() % mmap.PAGESIZE)
        return x * weights[0]
    return forward, torch.ones(4)
"""
UNFORKABLE = ["with_a_thread", "with_a_file", "with_a_process", "with_shared_memory"]


def forks(record):
    assert (record["status"], record["reason"]) == ("ok", None)
    return [process["forked"] for process in record["processes"]]


@pytest.fixture(scope="module")
def run(shared_project):
    """Each group has one cell. With no ratio to judge, no noise can change its replicates."""
    shared_project.write("forking.py", MODELS)
    names = ["plain", *UNFORKABLE, "fails_in_a_fork", "reports_its_pages"]
    benchmarks = [{"model": f"forking.py:{name}", "check": False} for name in names]
    benchmarks.append({"model": "mlp", "threads": 2, "modes": "train"})
    return shared_project.run({"fusers": "eager", "benchmarks": benchmarks}, quick=False)


def record_of(run, benchmark):
    return next(record for record in run.records if record["benchmark"] == benchmark)


def test_only_fresh_children_build_the_model_and_the_last_replicate_is_a_fork(run, shared_project):
    forked = forks(record_of(run, "plain"))
    assert (forked[:2], forked[-1], len(forked)) == ([False, False], True, 5)
    assert (shared_project.path / "plain.builds").read_text().count("built") == forked.count(False)


def test_a_child_that_trains_on_two_threads_is_forked(run):
    assert any(forks(record_of(run, "mlp")))


@pytest.mark.parametrize("name", [*UNFORKABLE, "fails_in_a_fork"])
def test_a_child_that_a_fork_cannot_copy_gets_fresh_replicates(run, name):
    record = record_of(run, name)
    assert forks(record) == [False] * 5
    assert "fresh children, not forks" in run.log(record["id"])


def test_each_fork_has_its_own_weights_and_heap_layout(run):
    record = record_of(run, "reports_its_pages")
    lines = run.log(record["id"]).splitlines()
    assert any(forks(record))
    assert {line for line in lines if line.startswith("own page")} == {"own page 1"}
    assert len({line for line in lines if line.startswith("offset")}) > 2


@pytest.mark.slow
def test_an_inductor_cell_is_forked_and_its_compile_times_come_from_fresh_children(project):
    manifest = {"fusers": "inductor", "benchmarks": {"model": "zoo.py:chain"}}
    (record,) = project.run(manifest, quick=False).records
    assert any(forks(record))
    assert record["compile_s"] > 0 and record["warm_compile_s"] > 0
    assert record["evidence"]["graphs"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "flags"), [({}, ["--launch", "spawn"]), ({"allocator": "system"}, [])]
)
def test_spawning_and_the_system_allocator_keep_fresh_children(project, settings, flags):
    manifest = {"fusers": "eager", "benchmarks": {"model": "zoo.py:chain"}, **settings}
    assert not any(forks(project.run(manifest, *flags, quick=False).records[0]))
