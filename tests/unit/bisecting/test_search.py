"""The search for culprits, over times that are given instead of measured."""

import random

import pytest

from benchcell.bisecting.history import Commits, Interpreters
from benchcell.bisecting.search import Reading, Search
from benchcell.results.comparisons import Verdict
from benchcell.revisions.git import Repository
from benchcell.statistics import verdicts


def search_in(history, names, times):
    """Runs a search. `times` has each cell's time at each of `names`, or None if untestable."""

    def ask(question):
        readings = {}
        for cell in question.cells or times:
            base, head = (times[cell][names.index(name)] for name in (question.base, question.head))
            if base and head:
                ratio, threshold = head / base, question.threshold or 0.05
                verdict = verdicts.by_ratio(ratio, (ratio / 1.005, ratio * 1.005), threshold)
                readings[cell] = Reading(verdict, threshold, ratio)
        return readings

    return Search(history, ask, Verdict.SLOWER, names[0], names[-1]).run()


def search(**times):
    names = [str(i) for i in range(len(next(iter(times.values()))))]
    return search_in(Interpreters(names), names, times)


def culprits_in(repo, parents, times):
    """Returns the culprits' numbers. Commit i has `parents[i]` and takes `times[i]`."""
    tree, names = repo.git("write-tree"), []
    for i, earlier in enumerate(parents):
        flags = [word for parent in earlier for word in ("-p", names[parent])]
        names.append(repo.git("commit-tree", tree, *flags, "-m", i))
    findings = search_in(Commits(Repository(repo.path), "python"), names, {"a": times})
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


@pytest.mark.parametrize(
    ("times", "culprits"),
    [([1, 2, 2, 4, 8], [1, 2, 4]), ([1, 2, 2, 3, 4], [1, 2, 4]), ([1, 2, 2, 8, 8], [1, 2, 3])],
)
def test_a_merge_is_blamed_only_for_what_it_adds_to_its_branches(repo, times, culprits):
    assert culprits_in(repo, [[], [0], [0], [1, 2], [3]], times) == culprits


@pytest.mark.parametrize("seed", range(12))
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
