"""Steps, creep and gaps in a history of comparisons."""

import dataclasses
import random
from pathlib import Path

import pytest
from saved_nights import commit, compared, night, noisy_nights

from benchcell.analysis.history.analysis import histories
from benchcell.manifest.plan.shards import Shard
from benchcell.reports import history_wording as wording
from benchcell.results import upgrade
from benchcell.results.metric_changes import MetricChange, MetricVerdict
from benchcell.results.run_info import SavedSide, info_from_json

BASES = {
    "fixed": lambda day: "v1",
    "the night before": lambda day: day - 1 if day else "v1",
    "moved weekly": lambda day: day // 7 * 7 - 2 if day >= 7 else "v1",
}


def history_of(nights):
    (history,) = histories(nights)
    return history


def found(history):
    return sorted((c.cell.split("/")[0], c.kind, c.track.name, c.night) for c in history.changes)


def steps(ratios, **options):
    return history_of([night(day, {"a": ratio}, **options) for day, ratio in enumerate(ratios)])


def gap_texts(history):
    return [gap.text for gap in history.gaps]


@pytest.mark.parametrize("base", BASES)
def test_each_step_in_30_nights_of_20_cells_is_placed_on_its_night(base):
    planted = {f"c{i:02}": day for i, day in enumerate([1, 4, 5, 7, 12, 14, 18, 23, 28, 29])}
    levels = {
        name: [1.05 if day >= planted.get(name, 30) else 1 for day in range(30)]
        for name in (f"c{i:02}" for i in range(20))
    }
    history = history_of(noisy_nights(levels, random.Random(1), BASES[base]))
    assert found(history) == [(name, "step", "time", day) for name, day in planted.items()]
    for change in history.changes:
        assert (change.good.commit, change.bad.commit) == tuple(
            map(commit, (change.night - 1, change.night))
        )
        assert change.ratio == pytest.approx(1.05, abs=0.012)
    assert history.gaps == []


def test_noise_far_beyond_the_intervals_makes_no_step():
    levels = {name: [1] * 20 for name in "abcde"}
    assert history_of(noisy_nights(levels, random.Random(2), noise=0.04)).changes == []


@pytest.mark.parametrize("base", BASES)
def test_creep_is_named_apart_from_a_step_and_from_a_staircase(base):
    levels = {
        "creep": [1.006**day for day in range(24)],
        "stairs": [1.05 ** (day // 6) for day in range(24)],
    }
    history = history_of(noisy_nights(levels, random.Random(3), BASES[base], noise=0.002))
    stairs = [("stairs", "step", "time", day) for day in (6, 12, 18)]
    assert found(history)[1:] == stairs
    creep = history.changes[-1]
    assert (creep.kind, creep.ratio) == ("creep", pytest.approx(1.147, abs=0.03))
    assert wording.command(creep, history).startswith("benchcell compare bench.yaml --base ")


def test_steps_too_small_to_list_add_up_to_creep():
    assert found(steps([1.02 ** (day // 8) for day in range(24)])) == [("a", "creep", "time", 16)]


def test_a_step_gives_a_bisect_whose_threshold_is_below_it():
    history = steps([1, 1, 1.05, 1.05, 1, 1])
    slower, faster = (wording.command(change, history) for change in history.changes)
    assert slower == (
        f"benchcell bisect bench.yaml --good {commit(1)[:12]} --bad {commit(2)[:12]} "
        "--cell a/-/eager --threshold 2.5%"
    )
    assert "--for faster" in faster
    assert history.lasting_losses("a/-/eager") == []


def test_one_odd_night_and_an_old_difference_are_listed_but_are_not_steps():
    assert found(steps([1, 1, 1.2, 1, 1])) == [("a", "blip", "time", 2)]
    assert found(steps([1.2, 1.2, 1.2])) == [("a", "offset", "time", 0)]


def test_a_difference_too_noisy_to_place_is_listed_and_not_put_on_the_first_night():
    nights = [night(0, [compared("a", 1, 0.06)]), night(1, [compared("a", 1.05, 0.02)])]
    (change,) = history_of(nights).changes
    assert (change.kind, change.good.commit, change.night) == ("offset", commit("v1"), 1)


def test_an_early_step_that_is_lost_in_noise_is_still_listed_beside_a_later_one():
    ratios = [1.01, 1.02, *[1.05] * 8, 1.15, 1.15]
    nights = [
        night(day, [compared("a", x, 0.01 + 0.1 * (day < 2))]) for day, x in enumerate(ratios)
    ]
    assert found(history_of(nights)) == [("a", "offset", "time", 2), ("a", "step", "time", 10)]


def test_many_steady_nights_count_for_more_than_their_wide_intervals():
    levels = {"a": [1] * 15 + [1.05]}
    history = history_of(noisy_nights(levels, random.Random(4), half_width=0.04))
    assert found(history) == [("a", "step", "time", 15)]


def test_a_step_on_the_last_night_says_that_it_is_unconfirmed():
    assert steps([1, 1.1]).changes[0].remarks == ("no later night confirms it yet",)


def test_a_vague_night_beside_a_step_widens_the_commits():
    nights = [night(day, {"a": 1 if day < 3 else 1.05}) for day in range(7)]
    nights[3] = night(3, [compared("a", 1.03, half_width=0.2)])
    (step,) = history_of(nights).changes
    assert (step.good.commit, step.bad.commit, step.is_place_unsure) == (commit(2), commit(4), True)


def test_other_metrics_are_followed_and_a_mean_that_follows_the_median_is_not():
    def line(day):
        ratio, size = (1.5 if day >= 1 else 1), (90e6 if day >= 2 else 30e6)
        verdict = MetricVerdict.WORSE if day >= 4 else MetricVerdict.SAME
        same = {"verdict": MetricVerdict.SAME, "gated": False}
        metrics = {
            "mean": MetricChange(**same, ratio=ratio, interval=(ratio * 0.98, ratio * 1.02)),
            "memory": MetricChange(**same, base=30e6, head=size),
            "output": MetricChange(verdict=verdict, gated=False),
        }
        return compared("a", ratio, metrics=metrics, evidence={"graph_breaks": int(day >= 3)})

    history = history_of([night(day, [line(day)]) for day in range(6)])
    assert [(c.track.name, c.night, wording.size(c).rpartition(", ")[2]) for c in history.changes][
        1:
    ] == [
        ("memory", 2, "30.0 MB -> 90.0 MB"),
        ("graph-breaks", 3, "graph breaks 0 -> 1"),
        ("output", 4, "outputs changed"),
    ]
    assert "--for memory --cell a/-/eager --gate memory=10%" in wording.command(
        history.changes[1], history
    )


def test_a_base_that_nothing_links_is_a_gap_until_a_comparison_links_it():
    def dated(saved, committed):
        head = dataclasses.replace(saved.info.head, committed=committed)
        return dataclasses.replace(saved, info=dataclasses.replace(saved.info, head=head))

    nights = [night(day, {"a": 1}, base="v1" if day < 3 else "v2") for day in range(6)]
    nights = [dated(saved, 10 + 2 * day) for day, saved in enumerate(nights)]
    history = history_of(nights)
    (gap,) = history.gaps
    assert (history.changes, "2026-03-04 is not linked" in gap.text) == ([], True)
    assert f"--base {commit('v1')[:12]} --head {commit('v2')[:12]}" in gap.command
    linked = history_of([*nights, dated(night(6, {"a": 1.3}, head="v2"), 15)])
    assert (linked.gaps, [c.bad.commit for c in linked.changes]) == ([], [commit("v2")])


def test_a_head_that_is_measured_against_both_bases_links_them():
    nights = [night(day, {"a": 1.1 if day else 1}) for day in range(3)]
    nights += [night(day, {"a": 0.9}, base="v2", head=day - 1) for day in range(3, 6)]
    history = history_of(nights)
    assert (found(history), history.gaps) == ([("a", "step", "time", 1)], [])


def test_missing_cells_and_failures_are_gaps_that_a_step_spans():
    nights = [night(day, {"a": 1, "b": 1}) for day in (0, 1)]
    nights.append(night(2, {"b": 1}, planned=["a/-/eager"]))
    nights += [night(day, {"a": 1.1, "b": "crashed"}) for day in (5, 6)]
    history = history_of(nights)
    assert gap_texts(history) == [
        "b/-/eager: crashed on 2026-03-06 to 2026-03-07 (scripted)",
        "a/-/eager: missing on 2026-03-03; the job did not finish",
    ]
    assert f"--good {commit(2)[:12]} --bad {commit(5)[:12]} --for broken" in history.gaps[0].command
    assert (history.changes[0].good.commit, history.changes[0].bad.commit) == (commit(1), commit(5))
    assert wording.headline(history).endswith("in 5 nights of 2 cells; 2 gaps")


def test_a_cell_that_keeps_failing_leads_the_headline():
    history = steps([1, 1, "crashed", "crashed", "crashed"])
    assert wording.headline(history).startswith("1 cell has failed for 3 nights; no step or creep")


def test_each_night_has_its_own_date_after_the_clocks_go_back():
    starts = ["2026-10-24T00:00+02:00", "2026-10-25T00:00+02:00", "2026-10-26T00:00+01:00"]
    history = history_of([night(i, {"a": 1}, started=start) for i, start in enumerate(starts)])
    assert history.dates == ["2026-10-24", "2026-10-25", "2026-10-26"]


def test_a_rerun_that_disagrees_is_shown_and_blames_no_commit():
    history = history_of(
        [night(day, {"a": ratio}, head=min(day, 2)) for day, ratio in enumerate([1, 1, 1, 1.3])]
    )
    (step,) = history.changes
    assert "both ends ran the same commit, so the cause lies elsewhere" in step.remarks
    assert wording.command(step, history) is None
    assert "was measured 2 times (2026-03-03 to 2026-03-04)" in history.notes[0]


def test_shards_are_one_night_and_a_lost_one_is_a_gap():
    def shard(day, index, name):
        other = f"{'b' if name == 'a' else 'a'}/-/eager"
        part = Shard(index, 2, f"plan {day}", {f"{name}/-/eager": index})
        saved = night(day, {name: 1}, planned=[other], shard=part)
        return dataclasses.replace(saved, folder=Path(f"{day}-{index}"))

    history = history_of([shard(0, 1, "a"), shard(0, 2, "b"), shard(1, 1, "a")])
    assert gap_texts(history) == [
        "2026-03-02 has only 1 of its 2 shards",
        "b/-/eager: missing on 2026-03-02; the job did not finish",
    ]


def test_the_first_releases_comparisons_are_chained_by_their_headers():
    def old(day, ratio):
        header = (f"base: HEAD~1 ({commit(day - 1)[:7]} Fix (it))", "head: the working tree")
        saved = night(day, {"a": ratio}, header=header)
        info = {"thresholds": {}, "header": header, "git_commit": commit(day)}
        info = info_from_json(upgrade.run_info(info, saved.folder))
        return dataclasses.replace(
            saved, info=dataclasses.replace(info, started=saved.info.started)
        )

    history = history_of([old(1, 1), old(2, 1.2), old(3, 1)])
    assert (found(history), history.gaps) == ([("a", "step", "time", 1)], [])


@pytest.mark.parametrize(
    ("side", "ends"),
    [
        (lambda n: SavedSide(python=f"/{n}/python"), "--pythons /1/python /2/python"),
        (lambda n: SavedSide(requirements=(f"lib=={n}.0",)), "--package lib --good 1.0 --bad 2.0"),
    ],
)
def test_a_step_between_interpreters_or_releases_gives_a_bisect_over_them(side, ends):
    def with_sides(day, ratio):
        saved = night(day, {"a": ratio})
        info = dataclasses.replace(saved.info, base=side(0), head=side(day))
        return dataclasses.replace(saved, info=info)

    history = history_of([with_sides(1, 1), with_sides(2, 1.5)])
    assert f"{ends} --cell" in wording.command(history.changes[0], history)
