"""What benchcell finds out about the real machine: the self-test, and its allocator."""

import ctypes
import mmap

import pytest

from benchcell.commands import self_test
from benchcell.execute.session import Session
from benchcell.reports.console import Console
from benchcell.requests.commands import DoctorRequest
from benchcell_child.timing import heap


@pytest.mark.slow
def test_every_check_measures_something_and_those_without_a_clock_hold(project, monkeypatch):
    monkeypatch.setattr(self_test, "_BUDGET_S", 0.0)
    with project.entered():
        (cpu,) = self_test.self_test(DoctorRequest(), Session(Console()))
    rows = {one.check: (one.outcome.value, one.measured) for one in cpu.findings}
    for check in ("a call of known length", "twins", "a planted 5%"):
        assert rows[check][1][0] in "+-0123456789", rows
    for check in ("a known allocation", "work on a side thread", "a wrong fuser"):
        assert rows[check][0] == "ok", rows
    assert "error" not in rows["a frozen sibling"][1]


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="it needs glibc 2.33")
def test_an_allocator_that_bypasses_glibc_is_noticed():
    assert not heap.can_be_steady(lambda size: mmap.mmap(-1, size))
    assert heap.can_be_steady(bytearray)
