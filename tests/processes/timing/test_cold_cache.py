"""`cache: cold` on a CPU."""

import types

import pytest

from benchcell_child.devices import cpu_cache, open_device
from benchcell_child.timing.timer import Timer


def test_every_timed_call_comes_straight_after_a_flush():
    events = []
    inputs = types.SimpleNamespace(
        need_restoring=False, restore=lambda: None, find_changes=lambda thorough=True: []
    )
    timer = Timer(
        lambda: events.append("call"),
        open_device("cpu"),
        inputs,
        lambda: 0,
        flush_cache=lambda: events.append("flush"),
    )
    timer.warm_up(3)
    timer.turn(0.001)
    assert len(events) > 6 and events == ["flush", "call"] * (len(events) // 2)


@pytest.mark.parametrize(("threads", "mib"), [(1, 1 + 32), (2, 2 + 64), (9, 3 + 64)])
def test_the_flush_covers_the_caches_that_the_threads_can_reach(tmp_path, threads, mib):
    for cpu, sharers in enumerate(["0-1", "0-1", "2"]):
        for level, size, shared_by in ((2, "1024K", cpu), (3, "32M", sharers)):
            folder = tmp_path / f"cpu{cpu}/cache/index{level}"
            folder.mkdir(parents=True)
            for name, text in (("level", level), ("size", size), ("shared_cpu_list", shared_by)):
                (folder / name).write_text(f"{text}\n")
    assert cpu_cache.bytes_within_reach(threads, tmp_path) == mib << 20


@pytest.mark.slow
def test_a_cold_run_is_labelled_and_its_buffer_is_not_the_models_memory(project):
    result = project.run({"fusers": "eager", "cache": "cold", "benchmarks": {"model": "mlp"}})
    (record,) = result.records
    assert (record["status"], record["cache"]) == ("ok", "cold")
    assert record["peak_memory_bytes"] < cpu_cache.bytes_within_reach(1) + (8 << 20)
    assert "cold caches" in " ".join(result.stdout.split())
