"""Times a model, gates a change and bisects it, from Python."""

import pandas

import benchcell


def table():
    records = benchcell.run("models.py:net", shape={"batch": [8]}, fusers=["eager", "jit"])
    return pandas.DataFrame(records)[["id", "status", "time_s", "speedup"]]


def regressions(base):
    comparisons = benchcell.compare("bench.yaml", base=base)
    bad = ("slower", "worse", "broken", "removed")
    return [one.id for one in comparisons if one.verdict in bad]


def culprits(good):
    return benchcell.bisect("bench.yaml", good=good, bad="HEAD").culprits
