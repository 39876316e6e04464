"""The table claims no more than was measured."""

import pytest
from saved_nights import run
from saved_runs import as_text, record

from benchcell import units
from benchcell.reports import render


def fastest(*records):
    lines = as_text(record("eager"), *records).splitlines()
    return [line.split()[0] for line in lines if "fastest" in line]


def test_a_winner_is_named_only_when_its_interval_stands_clear():
    assert fastest(record("a", (1.5, 1.6)), record("b", (1.2, 1.4))) == ["a"]
    assert fastest(record("a", (0.5, 0.6))) == ["eager"]
    assert fastest(record("a", (1.5, 1.6)), record("b", (1.2, 1.55))) == []
    assert fastest(record("a", (0.99, 1.3))) == []
    assert fastest(record("a", speedup=3.0, baseline="net/-/eager")) == []


def test_a_mean_says_how_many_cells_it_covers_and_a_reason_is_given_once():
    records = [record("te", (2, 2), name="a"), record("te", (8, 8), name="b")]
    records += [record("te", status="skipped", reason="no LLVM", name=name) for name in "cd"]
    text = as_text(*records)
    assert "te: 4.00x over eager, on 2 of its 4 cells" in text
    assert (text.count("no LLVM"), text.count("skipped [1]")) == (1, 2)


def test_long_and_hostile_text_stays_inert_and_within_100_columns():
    figures = {"time_s": 1e-3, "compile_s": 12.0, "peak_memory_bytes": 10**9, "bytes_per_s": 1e9}
    records = [record("f" * 90, (10.0, 11.0), name="n" * 150, **figures)]
    records += [record("x", status="error", phase="build", reason="\x1b[2J\n" + "word " * 80)]
    text = as_text(*records)
    assert max(map(len, text.splitlines())) <= 100
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (1.2345e-6, "1.23 us"),
        (9.996e-4, "1.00 ms"),
        (0.0456, "45.6 ms"),
        (123.4, "123 s"),
        (None, ""),
    ],
)
def test_times_have_three_digits_and_a_sensible_unit(seconds, text):
    assert units.time_text(seconds) == text


def test_an_interval_is_rounded_outwards():
    assert units.interval_text((1.009, 1.011)) == "1.00-1.02"


@pytest.mark.parametrize(
    ("ratio", "text"),
    [(0.9999, "+0.0%"), (1.051, "+5.1%"), (0.5, "-50.0%"), (3.41, "+241%"), (124.4, "+12,300%")],
)
def test_a_change_is_always_in_per_cent_and_never_minus_zero(ratio, text):
    assert units.change_text(ratio) == text


def test_compile_times_and_sizes_have_three_digits():
    text = as_text(
        record("a", compile_s=0.0148, peak_memory_bytes=1_500_000),
        record("b", compile_s=0.0150, peak_memory_bytes=2_100_000),
    )
    assert all(label in text for label in ("14.8 ms", "15.0 ms", "1.50 MB", "2.10 MB"))


@pytest.mark.parametrize(
    ("others", "title"),
    [
        ([record("a", (1.5, 1.7))], "a is fastest, 1.60x over eager"),
        ([record("a", (0.9, 1.3))], "a leads, 1.10x over eager, but not clearly"),
        (
            [record("a", speedup=3.0, baseline="net/-/eager", baseline_fuser="eager")],
            "a leads, 3.00x over eager (a quick run, without intervals)",
        ),
    ],
)
def test_the_headline_names_the_leader_and_claims_no_more(others, title):
    assert render.document(run(0, [record("eager"), *others])).title == title
