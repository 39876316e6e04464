"""Saved folders of any size, made up from a seed."""

import json
import random

from benchcell.results.records import ProcessSamples, Record, Status, to_line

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
