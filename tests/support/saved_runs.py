"""Saved folders of any size, made up from a seed."""

import itertools
import json
import random
from pathlib import Path

from benchcell.ids import AXIS_DEFAULTS, GroupIds
from benchcell.reports import render
from benchcell.results.records import Latency, ProcessSamples, Record, Status, to_line
from benchcell.results.run_info import RunInfo
from benchcell.results.saved import SavedRun

HOSTILE = "=cmd|</script><img src=x onerror=window.hacked=1> [a](http://x) **b** \x1b[2J\x00]]>"
FUSERS = ("eager", "jit", "te", "onednn", "inductor")


def save_run(folder, groups, seed=0, cpu="One CPU"):
    """Five cells a group: `te` is skipped, and the first `onednn` fails with hostile text."""
    chance, lines = random.Random(seed), []
    (folder / "logs").mkdir(parents=True)
    (folder / "logs/failed.log").write_text(HOSTILE)
    for i in range(groups):
        name, batch = f"net{i // 8}", 2 ** (i % 8)
        for k, fuser in enumerate(FUSERS):
            fields = {"benchmark": name, "shape": {"batch": batch}, "fuser": fuser, "mode": "eval"}
            fields |= {"dtype": "native", "device": "cpu", "threads": 1, "status": Status.OK}
            fields["machine"] = {"cpu": cpu, "cpus": 2, "torch": "2.13.0", "python": "3.11.7"}
            speedup = chance.uniform(0.8, 1 + k / 3) if k else 1.0
            if fuser == "te":
                fields |= {"status": Status.SKIPPED, "reason": "te needs LLVM"}
            elif (fuser, i) == ("onednn", 0):
                fields |= {"status": Status.ERROR, "reason": HOSTILE, "log": "logs/failed.log"}
            else:
                time_s = 1e-4 * (1 + batch) / speedup
                samples = [[time_s * chance.gauss(1, 0.01) for _ in range(12)] for _ in range(5)]
                fields |= {"time_s": time_s, "peak_memory_bytes": (batch + 3 * k + 1) * 10**6}
                fields["processes"] = tuple(ProcessSamples(1, tuple(one)) for one in samples)
                fields["evidence"] = {"graphs": 1}
                if k:
                    fields |= {"speedup": speedup, "baseline": f"{name}/batch={batch}/eager"}
                    fields["speedup_interval"] = (speedup * 0.98, speedup * 1.02)
                    fields["compile_s"] = 0.05 * k**3
            lines.append(to_line(Record(id=f"{name}/batch={batch}/{fuser}", **fields)))
    (folder / "results.jsonl").write_text("".join(lines))
    (folder / "run.json").write_text(json.dumps({"started": f"2026-01-{seed + 1:02}T00:00"}))
    return folder


SWEEP_FUSERS = (*FUSERS, "inductor-frozen", "inductor-autotune", "aoti", "onnxruntime")
LONG_NAME = "hf:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def save_sweep(folder):
    """1,008 cells: 4 benchmarks, 7 batches, 2 modes, 2 dtypes and 9 fusers, with every metric.

    At batch 16 the baseline and `jit` fail, and their log ends with the exception.
    """
    chance, lines = random.Random(0), []
    (folder / "logs").mkdir(parents=True)
    (folder / "logs/failed.log").write_text("a line of output\n" * 200 + "ValueError: the end")
    benchmarks = (LONG_NAME, LONG_NAME.replace("multilingual", "english"), "mlp", "mlp-wide")
    batches = (1, 4, 16, 50, 128, 4096, 262144)
    combinations = itertools.product(benchmarks, batches, ("eval", "train"), ("native", "bfloat16"))
    for name, batch, mode, dtype in combinations:
        axes = {**AXIS_DEFAULTS, "mode": mode, "dtype": dtype}
        ids = GroupIds(name, {"batch": batch}, axes)
        for k, fuser in enumerate(SWEEP_FUSERS):
            fields = {"benchmark": name, "shape": {"batch": batch}, "group": ids.group, **axes}
            fields["axes"] = {key: axes[key] for key in axes if axes[key] != AXIS_DEFAULTS[key]}
            if batch == 16 and k < 2:
                fields |= {"status": Status.ERROR, "reason": "too odd", "log": "logs/failed.log"}
            else:
                speedup = chance.uniform(0.7, 1 + k / 4) if k else 1.0
                fields |= _every_metric(chance, 2e-5 * (3 + batch) ** 0.7 / speedup, batch)
                if k and batch != 16:
                    fields |= {"speedup": speedup, "baseline": ids.cell("eager")}
                    fields |= {"baseline_fuser": "eager", "compile_s": 0.3 * k**2}
                    fields["speedup_interval"] = (speedup * 0.98, speedup * 1.02)
                    fields["accuracy"] = {"method": "tolerance", "snr_db": 38 + k}
            lines.append(to_line(Record(id=ids.cell(fuser), fuser=fuser, **fields)))
    (folder / "results.jsonl").write_text("".join(lines))
    return folder


def _every_metric(chance, time_s, batch):
    samples = tuple(time_s * chance.gauss(1, 0.01) for _ in range(12))
    return {
        "status": Status.OK,
        "time_s": time_s,
        "mean_s": time_s * 1.04,
        "device_time_s": time_s * 0.8,
        "items_per_s": batch / time_s,
        "unit": "tokens",
        "latency": Latency(1000, time_s, time_s * 1.2, time_s * 1.9, time_s * 4),
        "peak_memory_bytes": int(5e6 * batch**0.4 * chance.uniform(1, 2)),
        "processes": (ProcessSamples(1, samples),),
    }


def record(fuser, interval=None, status="ok", name="net", **fields):
    if interval:
        speedup = sum(interval) / 2
        fields |= {"speedup": speedup, "speedup_interval": interval, "baseline": f"{name}/-/eager"}
        fields["baseline_fuser"] = "eager"
    identity = {"shape": {}, "mode": "eval", "dtype": "native", "device": "cpu", "threads": 1}
    return Record(
        id=f"{name}/-/{fuser}",
        benchmark=name,
        group=f"{name}/-",
        fuser=fuser,
        status=Status(status),
        **identity,
        **fields,
    )


def as_text(*records):
    """Returns what `run` prints about these records."""
    return render.text(SavedRun(Path("out"), RunInfo(), records))
