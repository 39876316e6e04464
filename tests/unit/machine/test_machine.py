"""CPUs and memory within a container's limits, and runs that share a machine."""

import sys
import uuid

import pytest

from benchcell.machine import cgroups, cpus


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
def test_two_runs_never_claim_one_cpu_or_device(monkeypatch):
    first = uuid.uuid4().int % 10**9 + 10**6  # CPUs that no real run is using
    monkeypatch.setattr(cpus, "allowed", lambda: [first, first + 1])
    monkeypatch.setattr(cpus, "_LONGEST_WAIT_S", 0.3)
    one, other = cpus.Cpus(print), cpus.Cpus(print)
    with one.claim(1, f"fake:{first}") as (held, _):
        with other.claim(1, "cpu") as (theirs, own):
            assert (sorted(held + theirs), own) == ([first, first + 1], True)
        for count, device in ((2, "cpu"), (1, f"fake:{first}")):
            with other.claim(count, device) as (_, own):
                assert not own
    with other.claim(2, "cpu") as (_, own):
        assert own
