"""A long run prints a row for each group, and `report` a row for each cell."""

from fake_runner import Script
from scripted_project import OUTCOMES


def test_a_long_run_fits_on_one_screen_and_hides_no_failure(scripted):
    def script(member):
        if member.cell.id == "a/n=3/onednn":
            return OUTCOMES["crash"]
        times = {"eager": 0.002, "jit": 0.001, "onednn": 0.004}
        name = member.cell.fuser.name
        return Script(times[name]) if name in times else OUTCOMES["skipped by the machine"]

    scripted._script = script
    words = ["nets.py:a", "--shape", "n=1,2,3,4,5,6,7,8,9", "--fusers", "eager,jit,te,onednn"]
    printed = scripted.call("run", *words).stdout
    rows = [" ".join(line.split()) for line in printed.splitlines()]
    assert len(rows) < 30 and "a n=1 2.00 ms *2.00x ±2% 0.50x ±2%" in rows
    assert "a n=3 2.00 ms *2.00x ±2% crashed [1]" in rows and "te is skipped [2]" in " ".join(rows)
    assert scripted.call_without_out("report", scripted.out).stdout.count("skipped [") == 9
