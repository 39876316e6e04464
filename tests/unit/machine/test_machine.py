"""CPUs and memory within a container's limits, and runs that share a machine."""

import sys
import types
import uuid

import pytest

from benchcell.processes.machine import cgroups, cpus, description, locks
from benchcell_child.contract import system
from benchcell_child.contract.messages import Build


def fake_cgroup(tmp_path, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path, tmp_path / "membership"


def test_the_tightest_version_2_limit_above_the_process_holds(tmp_path):
    files = {"a/b/cpu.max": "max 100000", "a/cpu.max": "150000 100000", "a/b/memory.max": "max"}
    files |= {"a/memory.max": "1000", "a/memory.current": "700", "a/memory.stat": "active_file 50"}
    cgroup = fake_cgroup(tmp_path, "0::/a/b\n", files)
    assert (cgroups.cpu_quota(*cgroup), cgroups.memory_room(*cgroup)) == (1.5, 350)


@pytest.mark.parametrize(("high", "room"), [("800", 100), ("max", 300), ("600", 0)])
def test_the_limit_above_which_processes_are_throttled_counts(tmp_path, high, room):
    files = {"a/memory.max": "1000", "a/memory.high": high, "a/memory.current": "700"}
    assert cgroups.memory_room(*fake_cgroup(tmp_path, "0::/a\n", files)) == room


def test_version_1_limits_are_read(tmp_path):
    files = {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}
    files |= {"memory/memory.limit_in_bytes": str(2**63 - 4096)}
    cgroup = fake_cgroup(tmp_path, "2:cpu,cpuacct:/docker/x\n1:memory:/docker/x\n", files)
    assert (cgroups.cpu_quota(*cgroup), cgroups.memory_room(*cgroup)) == (2, None)


def test_a_quota_lowers_the_usable_cpus(monkeypatch):
    monkeypatch.setattr(cpus, "allowed", lambda: [2, 3, 4, 5])
    monkeypatch.setattr(cgroups, "cpu_quota", lambda: 2.5)
    assert cpus.usable_count() == 2


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux pins")
def test_two_runs_never_claim_one_cpu(monkeypatch):
    first = uuid.uuid4().int % 10**9 + 10**6  # CPUs that no real run is using
    monkeypatch.setattr(cpus, "allowed", lambda: [first, first + 1])
    monkeypatch.setattr(cpus, "_LONGEST_WAIT_S", 0.3)
    one, other = cpus.Cpus(print), cpus.Cpus(print)
    with one.claim(1) as (held, _):
        with other.claim(1) as (theirs, own):
            assert (sorted(held + theirs), own) == ([first, first + 1], True)
        with other.claim(2) as (_, own):
            assert not own
    with other.claim(2) as (_, own):
        assert own


def test_without_pinning_or_abstract_sockets_runs_take_turns_on_the_machine(monkeypatch, tmp_path):
    monkeypatch.setattr(cpus, "allowed", list)
    monkeypatch.setattr(cpus, "_LONGEST_WAIT_S", 0.1)
    monkeypatch.setattr(locks, "take", locks._take_file)
    monkeypatch.setattr(locks, "_SHARED_FOLDER", str(tmp_path))
    one, other = cpus.Cpus(print), cpus.Cpus(print)
    with one.claim(4) as first, other.claim(1) as second:
        assert (first, second) == (([], True), ([], False))
    monkeypatch.setattr(cpus, "_LONGEST_WAIT_S", 60)
    with other.claim(1) as (_, own):
        assert own


def test_a_mac_is_described_by_its_chip(monkeypatch):
    monkeypatch.setattr(description, "sys", types.SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(description, "_CHIP_NAME_ON_MACOS", ("echo", "Apple M3 Pro"))
    assert description.hardware.__wrapped__()["cpu"] == "Apple M3 Pro"


@pytest.mark.parametrize("can_fix", [True, False])
def test_a_record_says_if_addresses_stayed_random(monkeypatch, can_fix):
    monkeypatch.setattr(description, "_can_fix_memory_layout", lambda: can_fix)
    machine = description.describe(Build("steady", "3.11", "2.13"), None)
    assert machine.get("address_randomisation", False) is not can_fix


@pytest.mark.parametrize(
    ("governor", "siblings", "quota", "can_fix", "named"),
    [
        ("performance", "0", 2, True, None),
        ("powersave", "0", None, True, "governor is powersave"),
        ("performance", "0,8", None, True, "hyperthreads"),
        ("performance", "0-1", None, True, "hyperthreads"),
        ("performance", "0", 1.5, True, "only 1.5 of the 2 CPUs"),
        ("performance", "0", None, False, "address randomisation"),
    ],
)
def test_what_hurts_precision_is_named(
    monkeypatch, tmp_path, governor, siblings, quota, can_fix, named
):
    files = {"cpufreq/scaling_governor": governor, "topology/thread_siblings_list": siblings}
    fake_cgroup(tmp_path, "", {f"cpu0/{name}": f"{text}\n" for name, text in files.items()})
    monkeypatch.setattr(cpus, "allowed", lambda: [0, 1])
    monkeypatch.setattr(cgroups, "cpu_quota", lambda: quota)
    monkeypatch.setattr(system, "can_fix_memory_layout", lambda: can_fix)
    problems = description.precision_problems(tmp_path)
    assert [named in problem for problem in problems] == [True] * bool(named)
