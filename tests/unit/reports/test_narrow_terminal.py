"""Tables fit a narrow terminal, and lose no number."""

import pytest
from saved_nights import compared, night
from saved_runs import as_text, record

from benchcell.reports import render
from benchcell.results.comparisons import Comparison, Verdict

FIGURES = {"time_s": 1.23e-3, "compile_s": 45.6, "peak_memory_bytes": 789 * 10**6}
NAME = "a_model_with_quite_a_long_name"


@pytest.mark.parametrize("columns", [50, 60, 80])
def test_the_tables_of_a_run_and_a_comparison_fit(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    eager = record("eager", name=NAME, time_s=2e-3)
    fused = record("inductor-max-autotune", (1.5, 1.7), name=NAME, bytes_per_s=1e9, **FIGURES)
    run = as_text(eager, fused)
    ratio = {"time_ratio": 1.3, "time_ratio_interval": (1.1, 1.5)}
    line = Comparison(id=fused.id, verdict=Verdict.INCONCLUSIVE, base=eager, head=fused, **ratio)
    text = render.text(night(0, [line], header=("base: " + "word " * 30,)))
    lines = [line for line in (run + text).splitlines() if line.strip() != fused.id]
    assert max(map(len, lines)) <= columns
    assert all(label in run for label in ("1.23 ms", "45.6 s", "789 MB", "1.60x", "1.50-1.70"))
    flowing = " ".join(text.split())
    assert all(label in flowing for label in ("2.00 ms", "1.23 ms", "+30.0%", "+10.0% to +50.0%"))


def test_long_ids_are_never_cut():
    lines = [compared(f"{'long/' * 10}{i}{'/name' * 10}", 1.0) for i in range(7)]
    text = render.text(night(0, lines))
    assert all(f"\n{line.id}\n" in text for line in lines)
