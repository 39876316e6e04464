"""What the report on a comparison stresses, and how its Markdown is cut."""

import re

import pytest
from saved_nights import compared, night

from benchcell.analysis.verdicts import with_metrics
from benchcell.reports import comparison, render
from benchcell.reports.formats import FORMATS
from benchcell.reports.formats.markdown import COMMENT_BYTES
from benchcell.results.comparisons import Comparison, Verdict
from benchcell.results.metric_changes import MetricChange, MetricVerdict


@pytest.mark.parametrize(
    ("base", "head", "verdict", "short"),
    [(1e6, 2.8e6, "same", "same"), (1e8, 1.02e8, "same", "+2.0%"), (1e7, 2.8e7, "worse", "+180%")],
)
def test_a_large_ratio_of_negligible_amounts_is_not_shown_alone(base, head, verdict, short):
    memory = MetricChange(
        verdict=MetricVerdict(verdict), gated=True, base=base, head=head, ratio=head / base
    )
    assert comparison.metric_entry("memory", memory).text == short


def test_what_got_worse_is_stressed_and_not_a_time_that_is_the_same():
    memory = MetricChange(verdict=MetricVerdict.WORSE, gated=True, base=1e7, head=3e7, ratio=3.0)
    mean = MetricChange(verdict=MetricVerdict.SAME, gated=True)
    line = with_metrics(compared("a", 1.0, compile_s=2.0), {"memory": memory, "mean": mean}, ())
    document = render.document(saved := night(0, [line]))
    (note,) = document.blocks[1].blocks[0].blocks[0].notes
    assert note.figure == "peak memory: worse, 10.0 MB -> 30.0 MB, +200%"
    assert note.remarks[0].startswith("time: 1.00 ms -> 1.00 ms, +0.0%")
    assert "Not compared: compile" in render.text(saved)


def test_a_summary_that_is_cut_leads_with_the_worst_and_counts_the_rest_by_verdict():
    verdicts = [Verdict.SAME] * 500 + [Verdict.SLOWER] * 1000
    lines = [
        Comparison(id=f"{'c' * 80}{i}", verdict=v, time_ratio=1.0) for i, v in enumerate(verdicts)
    ]
    reason = "<img src=x> @someone\n# hi" + "long" * 99_000
    text = render.markdown(
        night(0, [*lines, Comparison(id="a|b", verdict=Verdict.BROKEN, reason=reason)])
    )
    _, _, first, *others = [line for line in text.splitlines() if line.startswith("|")]
    assert COMMENT_BYTES - 1000 < len(text.encode()) <= COMMENT_BYTES
    assert ("**broken**" in first, first.count("|"), "<" in text, "@" in text) == (
        True,
        5,
        False,
        False,
    )
    assert re.search(rf"more \({1000 - len(others)} slower, 500 same\) did not fit", text)


def test_the_markdown_of_a_large_history_fits_a_steps_summary():
    names = [f"{'n' * 4000}{i}" for i in range(300)]
    nights = [night(day, dict.fromkeys(names, 1.5 if day else 1)) for day in range(2)]
    text = FORMATS["markdown"].render(nights)
    assert len(text.encode()) < 2**20 and "300 steps" in text and "did not fit" in text
