"""Whole bisects of 32 versions on the fake runner, whose children differ by seeded noise."""

import json
import math
import random
from pathlib import Path

import pytest
from fake_runner import Script
from scripted_project import OWN_CODE


def noisy_bisect(scripted, seed, ratio, spread, bursts=False):
    """Returns the true culprit, those that were named, and the number of children.

    With `bursts`, one child in eight is off by five times the usual `spread`.
    """
    rng = random.Random(seed)
    pythons = [scripted.write_interpreter(f"env/{i}") for i in range(32)]
    culprit = rng.randrange(1, 32)

    def behaviour(member):
        is_slow = int(Path(member.side.python).parent.name) >= culprit
        noise = rng.gauss(0, spread * (5 if bursts and rng.random() < 1 / 8 else 1))
        return Script(call_s=0.001 * (ratio if is_slow else 1) * math.exp(noise), report=OWN_CODE)

    scripted.write_manifest("a", budget="5s")
    scripted.behaviour["a/-/eager"] = behaviour
    result = scripted.call("bisect", "bench.json", "--pythons", *pythons, out=f"{seed}-{ratio}")
    named = json.loads((result.out / "bisect.json").read_text())["culprits"]
    return pythons[culprit], named, sum(scripted.host.children_of.values())


@pytest.mark.parametrize("seeds", [1, pytest.param(30, marks=pytest.mark.slow)])
def test_a_ten_percent_step_is_found_and_a_wrong_version_is_never_named(scripted, seeds):
    results = [noisy_bisect(scripted, seed, 1.1, 0.025, bursts=True) for seed in range(seeds)]
    assert all(named in ([culprit], []) for culprit, named, _ in results)
    assert sum(named == [culprit] for culprit, named, _ in results) >= 0.9 * seeds


def test_a_wide_gap_takes_far_fewer_children_than_a_narrow_one(scripted):
    wide, narrow = (noisy_bisect(scripted, 1, ratio, 0.02) for ratio in (2, 1.06))
    assert (wide[1], narrow[1]) == ([wide[0]], [narrow[0]])
    assert wide[2] < narrow[2] / 2


def test_bisect_step_measures_an_inconclusive_commit_further(scripted):
    good, _ = (scripted.commit(), scripted.commit())
    scripted.write_manifest("a")

    def behaviour(member):
        """The working tree is noisy in the first five children, which is the first attempt."""
        factors = (0.5, 2, 1, 0.5, 2) if member.side.tree.root == str(scripted.path) else (1,) * 5
        return Script(call_s=lambda child, turn: 0.001 * (factors[child] if child < 5 else 1))

    scripted.behaviour["a/-/eager"] = behaviour
    result = scripted.call("bisect-step", "bench.json", "--good", good, "--budget", "0")
    (saved,) = result.out.glob("*/comparison.jsonl")
    assert (result.code, json.loads(saved.read_text())["verdict"]) == (0, "same")
    assert sum(scripted.host.children_of.values()) == 2 * (5 + 10)
