"""The search for culprits, over times that are given instead of measured."""

import math
import random

import pytest

from benchcell.analysis import verdicts
from benchcell.results.bisects import Reading
from benchcell.search.bisecting.history import Commits, Interpreters
from benchcell.search.bisecting.search import Search
from benchcell.sides.revisions.git import Repository


def exactly(question, ratio):
    return ratio, 1.005


def search_in(history, names, times, measure=exactly, asked=None):
    """Runs a search. `times` has each cell's time at each of `names`, or None if untestable.

    `measure` gets a question and the true ratio. It returns the ratio that is seen, and the factor
    by which the interval reaches either way.
    """

    def ask(question):
        readings = {}
        if asked is not None:
            asked.append(question)
        for cell in question.cells or times:
            base, head = (times[cell][names.index(name)] for name in (question.base, question.head))
            if base and head:
                ratio, reach = measure(question, head / base)
                interval = (ratio / reach, ratio * reach)
                verdict = verdicts.by_ratio(ratio, interval, 0.05)
                readings[cell] = Reading(verdict, 0.05, ratio, interval)
        return question.answered(readings)

    return Search(history, ask, "slower", "time").run(names[0], names[-1])


def search(measure=exactly, asked=None, **times):
    names = [str(i) for i in range(len(next(iter(times.values()))))]
    return search_in(Interpreters(names), names, times, measure, asked)


def culprits(findings):
    return [int(finding.suspects[0]) for finding in findings if finding.doubt is None]


def step_at(culprit, ratio=1.1):
    return [ratio if i >= culprit else 1 for i in range(32)]


def misreading(**seen):
    """`candidate_15=(1.1, 1.02)` is what the first attempt at that step sees."""

    def measure(question, ratio):
        lie = seen.get(f"{question.purpose}_{question.head}") if question.attempt == 1 else None
        return lie or exactly(question, ratio)

    return measure


def repeated(asked):
    return [(str(q.purpose), int(q.head)) for q in asked if q.attempt > 1]


def culprits_in(repo, parents, times, wrongly_good=None):
    """Returns the culprits' numbers. Commit i has `parents[i]` and takes `times[i]`."""
    tree, names = repo.git("write-tree"), []
    for i, earlier in enumerate(parents):
        flags = [word for parent in earlier for word in ("-p", names[parent])]
        names.append(repo.git("commit-tree", tree, *flags, "-m", i))
    lies = {f"candidate_{names[wrongly_good]}": (1, 1.01)} if wrongly_good else {}
    history = Commits(Repository(repo.path), "python")
    findings = search_in(history, names, {"a": times}, misreading(**lies))
    assert not any(finding.doubt for finding in findings)
    return sorted(names.index(finding.suspects[0]) for finding in findings)


@pytest.mark.parametrize("seed", range(30))
def test_a_step_is_found_or_is_among_the_suspects_when_commits_are_untestable(seed):
    rng = random.Random(seed)
    step, untestable = rng.randrange(1, 32), rng.sample(range(1, 31), 8)
    (finding,) = search(a=[None if i in untestable else 1.1 if i >= step else 1 for i in range(32)])
    assert str(step) in finding.suspects
    assert bool(finding.doubt) == bool({step, step - 1} & set(untestable))
    assert len([name for name in finding.suspects if int(name) not in untestable]) == 1


def test_several_culprits_each_get_their_cells_and_their_share_of_the_gap():
    findings = search(
        a=[1, 1, 1.2, 1.2, 1.2, 1.44, 1.44], b=[1, 1, 1, 1.1, 1.1, 1.1, 1.1], c=[1] * 7
    )
    shares = {
        finding.suspects[0]: [(effect.cell, round(effect.share, 2)) for effect in finding.effects]
        for finding in findings
    }
    assert shares == {"2": [("a", 0.5)], "3": [("b", 1.0)], "5": [("a", 0.5)]}


def test_a_gradual_drift_blames_no_commit():
    (finding,) = search(a=[1.01**i for i in range(16)])
    assert "gradual" in finding.doubt


def test_a_gradual_drift_does_not_hide_a_sharp_step_after_it():
    findings = search(a=[1.01**i * time for i, time in enumerate(step_at(20, 3))])
    assert culprits(findings) == [20]
    assert any("gradual" in (finding.doubt or "") for finding in findings)


def test_a_small_step_that_a_quick_look_missed_is_found_before_the_large_one():
    times = [1.1 * time if i >= 5 else time for i, time in enumerate(step_at(20, 2))]
    measure = misreading(candidate_15=(1.04, 1.2), candidate_19=(1.04, 1.2))
    assert culprits(search(measure, a=times)) == [20, 5]


@pytest.mark.parametrize("culprit", [8, 24])
def test_an_inconclusive_step_is_measured_further(culprit):
    asked = []
    findings = search(misreading(candidate_15=(0.99, 1.25)), asked, a=step_at(culprit))
    assert (culprits(findings), repeated(asked)) == ([culprit], [("candidate", 15)])
    assert [question.effort for question in asked if question.head == "15"] == [1, 2]


@pytest.mark.parametrize(("culprit", "named"), [(8, [8]), (24, [24]), (15, []), (16, [])])
def test_a_commit_that_stays_inconclusive_is_passed_over_or_left_as_a_suspect(culprit, named):
    def measure(question, ratio):
        return (0.99, 1.25) if question.head == "15" else exactly(question, ratio)

    (finding,) = search(measure, a=step_at(culprit))
    assert culprits([finding]) == named
    assert named or (sorted(finding.suspects), "inconclusive" in finding.doubt) == (
        ["15", "16"],
        True,
    )


def test_a_search_gives_up_when_every_step_is_inconclusive():
    def measure(question, ratio):
        return (ratio, 1.25) if question.purpose == "candidate" else exactly(question, ratio)

    asked = []
    (finding,) = search(measure, asked, a=step_at(8))
    assert (len(finding.suspects), len(asked)) == (31, 1 + 5 * 2)
    assert "raise --budget" in finding.doubt


@pytest.mark.parametrize(("culprit", "seen"), [(8, 1.02), (24, 1.08)])
def test_a_failed_confirmation_reopens_the_weakest_step_and_no_other(culprit, seen):
    asked = []
    findings = search(misreading(candidate_15=(seen, 1.03)), asked, a=step_at(culprit))
    assert culprits(findings) == [culprit]
    assert repeated(asked) == [("candidate", 15), ("confirm", culprit)]


@pytest.mark.parametrize("culprit", range(1, 32, 3))
@pytest.mark.parametrize("wrong", range(7))
def test_the_culprit_is_found_whichever_one_step_is_confidently_wrong(culprit, wrong):
    asked = []

    def measure(question, ratio):
        return (1.1 / ratio if len(asked) == wrong + 2 else ratio), 1.004

    assert culprits(search(measure, asked, a=step_at(culprit))) == [culprit]


def test_a_marginal_confirmation_must_be_seen_twice():
    measure = misreading(candidate_15=(1.1, 1.02), confirm_15=(1.05, 1.025))
    assert culprits(search(measure, a=step_at(24))) == [24]


def test_inconclusive_ends_are_measured_further():
    assert culprits(search(misreading(ends_31=(1.02, 1.2)), a=step_at(8))) == [8]


def test_ends_that_only_seemed_to_differ_give_no_finding():
    assert search(misreading(ends_31=(1.1, 1.02)), a=[1] * 32) == []


def test_a_merge_is_not_blamed_because_its_branch_was_wrongly_taken_as_good(repo):
    parents = [[], [0], [0], [2], [1, 3]]
    assert culprits_in(repo, parents, [1, 1, 1.1, 1.1, 1.1], wrongly_good=2) == [2]
    assert culprits_in(repo, parents, [1, 1, 1, 1.1, 1.1], wrongly_good=3) == [3]


def test_under_heavy_noise_a_wrong_commit_is_never_named():
    """A third of the steps are very noisy, and errors are 1.5 times what the intervals assume."""
    named = []
    for seed in range(500):
        rng = random.Random(seed)

        def measure(question, ratio, rng=rng):
            error = rng.choice([0.005, 0.015, 0.05]) / question.effort**0.5
            return ratio * math.exp(rng.gauss(0, 1.5 * error)), math.exp(2.24 * error)

        culprit = rng.randrange(1, 32)
        named.append([found == culprit for found in culprits(search(measure, a=step_at(culprit)))])
    assert all(map(all, named))
    assert sum(map(any, named)) >= 0.8 * len(named)


@pytest.mark.parametrize(
    ("times", "culprits"),
    [([1, 2, 2, 4, 8], [1, 2, 4]), ([1, 2, 2, 3, 4], [1, 2, 4]), ([1, 2, 2, 8, 8], [1, 2, 3])],
)
def test_a_merge_is_blamed_only_for_what_it_adds_to_its_branches(repo, times, culprits):
    assert culprits_in(repo, [[], [0], [0], [1, 2], [3]], times) == culprits


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))]
)
@pytest.mark.parametrize("time_of", [lambda n: 1 + n / 2, lambda n: 1.3**n], ids=["sum", "product"])
def test_every_culprit_in_a_branching_history_is_found_once(repo, seed, time_of):
    rng, parents, tips = random.Random(seed), [[]], [0]
    while len(parents) < 12 or len(tips) > 1:
        rng.shuffle(tips)
        kind = rng.choice(["commit", "branch", "merge"]) if len(parents) < 12 else "merge"
        new_parents = tips[:2] if kind == "merge" else tips[:1]
        if kind != "branch":
            tips = tips[len(new_parents) :]
        tips.append(len(parents))
        parents.append(new_parents)
    culprits = rng.sample([i for i, earlier in enumerate(parents) if len(earlier) == 1], 3)
    contained = []  # for each commit, the culprits that it contains
    for i, earlier in enumerate(parents):
        contained.append(({i} & set(culprits)).union(*(contained[parent] for parent in earlier)))
    assert culprits_in(repo, parents, [time_of(len(subset)) for subset in contained]) == sorted(
        culprits
    )
