"""The heartbeat, the estimate of the time left and the closing line, on a fake clock."""

import io
import re
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchcell.reports import console as console_module
from benchcell.reports.console import Console
from benchcell.reports.wall_time import TimeLeft, time_split_text
from benchcell.timesheet import Activity, Stage, Timesheet


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


class Terminal(io.StringIO):
    def isatty(self):
        return True


def compiling(*cell_ids):
    return [Activity(cell_id, Stage.COMPILING) for cell_id in cell_ids]


def test_a_heartbeat_names_the_cells_and_has_an_estimate_once_a_group_has_finished(capsys):
    clock = Clock()
    console = Console(clock)
    console.start(6)
    console.working_on(compiling("a"))
    clock.now = 30
    console.beat()
    clock.now = 40
    console.advance(2)
    console.working_on([*compiling("b"), Activity("c", Stage.TIMING)])
    clock.now = 60
    console.beat()
    console.clear()
    console.beat()
    assert capsys.readouterr().err.splitlines() == [
        "[0/6] 30s so far, no estimate yet; compiling a",
        "[2/6] 1m 00s so far, about 1m 00s left; compiling b, timing c",
    ]


def test_the_heartbeat_comes_while_the_main_thread_is_waiting(monkeypatch):
    written = threading.Event()

    class Pipe(io.StringIO):
        def flush(self):
            written.set()

    monkeypatch.setattr("sys.stderr", pipe := Pipe())
    monkeypatch.setattr(console_module, "_HEARTBEAT_S", 0.01)
    console = Console()
    console.working_on([Activity("the working tree", Stage.BUILDING)])
    assert written.wait(60)
    console.clear()
    assert "; building the working tree\n" in pipe.getvalue()


def test_a_bisects_estimate_keeps_its_pace_and_covers_the_later_steps(capsys):
    clock = Clock()
    console = Console(clock)
    console.start(1)
    clock.now = 10
    console.advance(1)
    console.expect_later(4)
    console.start(1)
    console.working_on(compiling("a"))
    console.beat()
    console.clear()
    assert "about 50s left" in capsys.readouterr().err


def test_a_terminals_status_line_fits_however_many_cells_are_at_work(monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    monkeypatch.setenv("CI", "")
    monkeypatch.setenv("TERM", "xterm")
    console = Console(Clock())
    console.start(100)
    console.working_on(compiling(*(f"encoder/{'x' * 90}/{number}" for number in range(9))))
    console.clear()
    status = terminal.getvalue().split("\x1b[K")[0].removeprefix("\r")
    assert len(status) < 80
    assert re.fullmatch(r"\[-+\] 0/100 0s  compiling encoder/.*/0, \+8 more", status)


def test_the_first_group_of_each_job_is_left_out_of_the_pace():
    pace = TimeLeft(0)
    pace.add_group(cells=1, running=2, now=30)
    assert pace.seconds(9, 2, now=30) == 9 * 15
    for now in (30, 40, 40):
        pace.add_group(cells=1, running=2, now=now)
    assert pace.seconds(6, 2, now=40) == 6 * 5


def test_a_slow_group_does_not_use_up_the_time_of_those_that_wait():
    pace = TimeLeft(0)
    pace.add_group(cells=2, running=1, now=10)
    assert pace.seconds(6, 1, now=1000) == 20
    assert pace.seconds(2, 1, now=1000) == 0


def test_a_wait_for_other_processes_is_divided_as_they_spent_their_time():
    clock = Clock()
    sheet = Timesheet(clock)
    clock.now = 1
    sheet.enter(None)
    sheet.add_work_of_others({Stage.COMPILING: 9, Stage.TIMING: 1})
    sheet.add_work_of_others({Stage.COMPILING: 7, Stage.TIMING: 3})
    clock.now = 11
    sheet.enter(Stage.CHECKING)
    clock.now = 11.5
    assert time_split_text(sheet.seconds(), at_once=2) == (
        "took 11.5s with 2 groups at once: "
        "starting 1.0s, building 0.0s, compiling 8.0s, checking 0.5s, timing 2.0s"
    )


@given(st.lists(st.floats(0, 20) | st.floats(0, 9000), min_size=5, max_size=5))
def test_the_parts_as_shown_add_up_to_the_total_as_shown(seconds):
    text = time_split_text(dict(zip(Stage, seconds)))
    times = re.findall(r"(?:(\d+)m )?([\d.]+)s", text)
    total, *parts = (int(minutes or 0) * 60 + float(rest) for minutes, rest in times)
    assert sum(parts) == pytest.approx(total)
    assert total == pytest.approx(sum(seconds), abs=0.51)
    assert parts == pytest.approx(seconds, abs=1)
