"""Tables fit a narrow terminal, and lose no number."""

from pathlib import Path

import pytest
from saved_runs import record

from benchcell.reports import comparison, table
from benchcell.results.comparisons import Comparison, Verdict

FIGURES = {"time_s": 1.23e-3, "compile_s": 45.6, "peak_memory_bytes": 789 * 10**6}
NAME = "a_model_with_quite_a_long_name"


@pytest.mark.parametrize("columns", [50, 60, 80])
def test_the_tables_of_a_run_and_a_comparison_fit(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    eager = record("eager", name=NAME, time_s=2e-3)
    fused = record("inductor-max-autotune", (1.5, 1.7), name=NAME, bytes_per_s=1e9, **FIGURES)
    run = table.render([eager, fused], Path("out"))
    ratio = {"time_ratio": 1.3, "time_ratio_interval": (1.1, 1.5)}
    line = Comparison(id=fused.id, verdict=Verdict.INCONCLUSIVE, base=eager, head=fused, **ratio)
    compared = comparison.render([line], ["base: " + "word " * 30], Path("out"), in_turns=True)
    lines = [line for line in (run + compared).splitlines() if line.strip() != fused.id]
    assert max(map(len, lines)) <= columns
    assert all(text in run for text in ("1.23 ms", "46 s", "789 MB", "1.60x", "1.50-1.70"))
    flowing = " ".join(compared.split())
    assert all(text in flowing for text in ("2.00 ms", "1.23 ms", "+30.0%", "+10.0% to +50.0%"))
