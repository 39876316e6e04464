"""The error rates of the rule for sampled metrics, on simulated compile times."""

import random

from benchcell.analysis.metric_rules import MetricRule
from benchcell.cells import Comparing, Gate
from benchcell.metrics import COMPILE_GATE


def verdicts(trials, ratio, noise, most_samples, cells):
    """Samples as a comparison does: until the rule has decided, or the budget is spent."""
    chance = random.Random(0)
    stopping = Comparing(threshold=0.05, cells=cells, gates=(Gate("compile"),))
    rule = MetricRule(COMPILE_GATE, stopping, spread=0.005, fewest=5)
    for _ in range(trials):
        samples = []
        while len(samples) < most_samples and not rule.is_decided(samples):
            samples.append((1.0, ratio * chance.lognormvariate(0, noise)))
        yield rule.change(samples).verdict


def test_repeated_looks_at_very_noisy_samples_stay_within_the_metrics_share_of_the_risk():
    # One cell, whose compile time shares 2.5% with its mean.
    assert list(verdicts(600, 1.0, noise=0.6, most_samples=12, cells=1)).count("worse") <= 7


def test_30_percent_more_is_caught_in_19_of_20_with_a_dozen_noisy_samples():
    assert list(verdicts(200, 1.3, noise=0.12, most_samples=12, cells=5)).count("worse") >= 190
