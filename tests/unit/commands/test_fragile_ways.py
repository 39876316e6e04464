"""A way with the warning `fragile` is never the answer."""

from dataclasses import replace
from pathlib import Path

import pytest
from saved_runs import record

from benchcell.cli.run import _exit_code
from benchcell.commands.planning import Plan
from benchcell.commands.run import RunResult
from benchcell.measure import group
from benchcell.results.fastest import read_fastest
from benchcell.results.records import CellWarning
from benchcell.search.ways.table import WAYS

FRAGILE = (CellWarning("fragile", "it is not finite on larger inputs"),)


@pytest.fixture
def call(scripted, monkeypatch):
    def call(command, milliseconds, fragile, *flags):
        def with_warning(*arguments):
            made = record_of(*arguments)
            return replace(made, warnings=FRAGILE) if fragile(made) else made

        record_of = group.record_of
        monkeypatch.setattr(group, "record_of", with_warning)
        scripted.behaviour = {f"a/-/{way.name}": milliseconds.get(way.name, 10) for way in WAYS}
        result = scripted.call(command, "nets.py:a", *flags)
        rows = {line.split()[0]: line for line in result.stdout.splitlines() if line.strip()}
        return result, rows, (read_fastest(result.out, print) or [None])[0]

    return call


def is_jit(made):
    return made.fuser == "jit"


@pytest.mark.parametrize("jit", [1, 5])
def test_it_does_not_win_tie_or_reach_the_final(call, jit):
    times = {"jit": jit, "onednn": 5}
    result, rows, answer = call("fastest", times, is_jit, "--fusers", "eager,jit,onednn")
    assert (answer.fuser, answer.ties) == ("onednn", [])
    assert "fragile" in rows["jit"] and len(result["a/-/jit"]["processes"]) == 1


def test_if_it_is_found_out_in_the_final_the_next_way_wins(call):
    def in_the_final(made):
        return is_jit(made) and made.speedup_interval

    times = {"jit": 1, "onednn": 5}
    assert call("fastest", times, in_the_final, "--fusers", "eager,jit,onednn")[2].fuser == "onednn"


def test_it_rules_no_other_way_out(call):
    _, _, answer = call("fastest", {"jit": 1, "frozen": 6, "aoti": 5.5}, is_jit)
    assert answer.fuser == "aoti"


def test_it_is_not_the_baseline(call):
    assert call("fastest", {"jit": 1}, is_jit, "--fusers", "jit,te")[2].baseline_fuser == "te"


def test_alone_it_leaves_no_winner(call):
    result, _, answer = call("fastest", {}, is_jit, "--fusers", "jit")
    assert (result.code, answer.fuser) == (3, None) and "are fragile" in result.stdout


def test_a_run_does_not_mark_it_fastest(call):
    _, rows, _ = call("run", {"jit": 1}, is_jit, "--fusers", "eager,jit")
    assert "fastest" not in rows["jit"]


def test_it_fails_strict():
    result = RunResult(
        Path("out"), Plan([], [], [], {}, None), [record("jit", time_s=1.0, warnings=FRAGILE)]
    )
    assert (_exit_code(result, strict=False), _exit_code(result, strict=True)) == (0, 1)
