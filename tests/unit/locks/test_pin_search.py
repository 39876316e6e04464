"""The search among changed pins, with a made-up index and made-up times."""

from types import SimpleNamespace

import pytest
from packaging.version import Version

from benchcell.results.bisects import Reading
from benchcell.search.bisecting.history import Mixes
from benchcell.search.bisecting.pins import PinSearch
from benchcell.search.bisecting.readings import judged
from benchcell.search.bisecting.search import Search
from benchcell.sides.locks.files import Pin
from benchcell.sides.locks.pins import PinChange, Pins
from benchcell.sides.releases.commands import Release
from benchcell.sides.revisions.paths import SideSpec


class Index:
    """Every package has the releases 1 to 8. `tied` maps one to another that it needs exactly."""

    def __init__(self, tied):
        self.tied = tied

    def versions(self, side):
        pinned = dict(text.split("==") for text in side.requirements if "==" in text)
        return {name: pinned[other] for name, other in self.tied.items()} | pinned

    def installs(self, side):
        versions = self.versions(side)
        return all(versions[name] == versions[other] for name, other in self.tied.items())

    def releases_of(self, side):
        return {
            name: Release(number, [f"{self.tied[name]}=={number}"] if name in self.tied else [])
            for name, number in self.versions(side).items()
        }

    def interpreter(self, python):
        return SimpleNamespace(markers={})

    def installer(self, python, sources):
        return SimpleNamespace(releases=lambda *_: [Version(str(n)) for n in range(1, 9)])


def search(count, cost, tied=None, ends=("1", "8"), broken=lambda versions: False):
    """Returns each finding's packages, and every comparison that was made."""
    names, index, mixes, steps = (
        [f"p{n:03}" for n in range(count)],
        Index(tied or {}),
        Mixes([]),
        [],
    )
    old, new = (Pins({name: Pin.of(name, end) for name in names}, True) for end in ends)

    def ask(question):
        sides = [mixes.side(name) for name in (question.base, question.head)]
        base, head = ({x: int(v) for x, v in index.versions(side).items()} for side in sides)
        if not all(map(index.installs, sides)) or broken(base) or broken(head):
            steps.append(question.answered({}, untestable="it does not install"))
            return steps[-1]
        ratio = (1 + cost(head)) / (1 + cost(base))
        verdict = "slower" if ratio > 1.05 else "same"
        reading = Reading(verdict, 0.05, ratio, (ratio * 0.995, ratio * 1.005))
        steps.append(question.answered({"cell": judged(reading, "slower", question.cutoff)}))
        return steps[-1]

    def of_line(line, cells):
        return Search(Mixes(line), ask, "slower", "time").run(line[0], line[-1])

    change = PinChange(old, new, frozenset(names))
    findings = PinSearch(change, SideSpec(None, "python"), mixes, index, of_line).run("good", "bad")
    return [set(finding.packages) for finding in findings], steps


@pytest.mark.parametrize(("count", "most_steps"), [(1, 7), (8, 10), (64, 13), (512, 16)])
def test_the_comparisons_grow_with_the_logarithm_of_the_pins(count, most_steps):
    name = f"p{count // 3:03}"
    found, steps = search(count, lambda versions: 0.5 * (versions[name] >= 5))
    assert found == [{f"{name}==5"}] and len(steps) <= most_steps


def test_two_culprits_that_add_up_are_both_found():
    found, _ = search(20, lambda got: 0.3 * (got["p003"] >= 2) + 0.4 * (got["p017"] >= 7))
    assert found == [{"p003==2"}, {"p017==7"}]


@pytest.mark.parametrize("together", [{"p002": 3, "p015": 6}, {"p000": 8, "p009": 2, "p019": 4}])
def test_packages_that_are_slow_only_together_are_one_finding(together):
    found, _ = search(20, lambda got: 0.5 * all(got[x] >= n for x, n in together.items()))
    assert found == [{f"{name}=={number}" for name, number in together.items()}]


def test_packages_that_must_move_together_are_never_parted():
    found, steps = search(20, lambda got: 0.5 * (got["p001"] >= 4), tied={"p001": "p016"})
    assert found == [{"p001==4", "p016==4"}] and not any(step.untestable for step in steps)


def test_a_mix_that_does_not_install_is_passed_over():
    def broken(got):
        return got["p009"] > got["p011"]

    found, steps = search(20, lambda got: 0.5 * (got["p004"] >= 4), broken=broken)
    assert found == [{"p004==4"}] and any(step.untestable for step in steps)


def test_a_downgrade_is_searched_too():
    assert search(4, lambda got: 0.5 * (got["p002"] <= 3), ends=("8", "1"))[0] == [{"p002==3"}]
