"""A saved result of each kind, with the content that strains a page."""

import dataclasses
import json
import random

from saved_bisects import save_bisect
from saved_nights import compared, night, run, save
from saved_runs import LONG_NAME, record, save_run

from benchcell.analysis.verdicts import with_metrics
from benchcell.results.causes import Cause, CauseKind
from benchcell.results.comparisons import Verdict
from benchcell.results.folder import files_of
from benchcell.results.metric_changes import MetricChange, MetricVerdict

CODE = 'def optimize(model, *inputs):\n    """Returns a faster <model>."""\n    return model\n'


def save_search(path):
    """`inductor` wins. `int8` is quicker but less precise, and `jit` is beaten at 1.75x."""
    exact = {"method": "tolerance", "snr_db": 131.0}
    costs = {"compile_s": 4.21, "peak_memory_bytes": 48_200_000, "accuracy": exact}
    ways = [
        record("eager", time_s=4e-3, peak_memory_bytes=21_000_000, fuser_kind="eager"),
        record("jit", (1.7, 1.8), time_s=2.29e-3, **costs),
        record("inductor", (1.9, 2.1), time_s=2e-3, **costs),
        record("int8", (2.9, 3.1), time_s=1.33e-3, accuracy={"method": "snr", "snr_db": 35.0}),
        record("onnxruntime", status="error", reason="it cannot export aten::lgamma"),
    ]
    save(path.parent, [run(0, ways, path.name, planned_cases=1)])
    answer = {"benchmark": "net", "shape": {}, "group": "net/-", "speedup": 2.0}
    answer |= {"fuser": "inductor", "baseline_fuser": "eager", "not_tried": {"aoti": "no time"}}
    (path / "fastest.json").write_text(json.dumps([answer]))
    (folder := files_of(path, "code", ways[2])).mkdir(parents=True)
    (folder / "optimize.py").write_text(CODE)
    return path


def save_comparison(path):
    """One cell is slower, one needs more memory, one crashes, and seven long ids read alike."""

    def line(name, ratio, memory=1.0, **fields):
        verdict = MetricVerdict.WORSE if memory > 1.1 else MetricVerdict.SAME
        same = MetricChange(verdict=MetricVerdict.SAME, gated=True)
        sizes = {"base": 2e7, "head": 2e7 * memory, "ratio": memory}
        changes = {"mean": dataclasses.replace(same, ratio=ratio), "output": same}
        changes["memory"] = MetricChange(verdict=verdict, gated=True, **sizes)
        return with_metrics(dataclasses.replace(compared(name, ratio), **fields), changes, ())

    numbers = {"delta_s": 2.2e-3, "delta_interval": (2.1e-3, 2.3e-3), "share": 0.91}
    cause = Cause(kind=CauseKind.OPERATOR, name="aten::isfinite", location="nets.py:11", **numbers)
    lines = [
        line("attention", 3.41, verdict=Verdict.SLOWER, causes=(cause,), explained_share=0.91),
        line("decoder", 0.9999, memory=3.32),
        compared("embedding", "crashed"),
        *(line(f"{LONG_NAME}/batch={2**i},sequence=128", 1 + i / 400) for i in range(7)),
    ]
    header = ("base: v1 (591ed59 Add the library)", "head: the working tree")
    save(path.parent, [dataclasses.replace(night(0, lines, header=header), folder=path.name)])
    return path


def save_history(path):
    """Thirty nights: one cell steps on neighbouring nights, one creeps, and one ends up failing."""
    chance, nights = random.Random(0), []
    for day in range(30):
        ratios = {"steps": 1.1 ** sum(day >= start for start in (12, 13, 14)), "creep": 1.006**day}
        ratios = {name: ratio * chance.gauss(1, 0.002) for name, ratio in ratios.items()}
        saved = night(day, {**ratios, LONG_NAME: "crashed" if day > 26 else 1})
        nights.append(dataclasses.replace(saved, folder=f"a-long-name-for-a-nightly-job/{day:02}"))
    save(path, nights)
    return path


KINDS = {
    "run": lambda path: save_run(path, 6),
    "fastest": save_search,
    "comparison": save_comparison,
    "bisect": save_bisect,
    "history": save_history,
}
