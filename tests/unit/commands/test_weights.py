"""Which cells get real weights, and what is said and left unsaid about random ones."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from fake_runner import Script

from benchcell.measure.weights import ModelFinder
from benchcell.processes.log import Log
from benchcell_child.contract.checks import Accuracy, CheckResult
from benchcell_child.contract.downloads import ModelFound
from benchcell_child.contract.messages import Finished, ModelFacts, Provenance

OFFLINE = ModelFound("the hub is away")
NARROW = {"name": "bf16", "use": "eager", "dtype": "bfloat16"}


def manifest(model="hf:net", **settings):
    benchmarks = [{"name": "net", "model": model}]
    return json.dumps({"fusers": ["eager", "jit"], "benchmarks": benchmarks, **settings})


@pytest.mark.parametrize(
    ("settings", "is_real"),
    [
        ({}, False),
        ({"dtypes": "float64"}, False),
        ({"dtypes": "float16"}, True),
        ({"dtypes": "amp-bfloat16", "model": "timm:net"}, True),
        ({"fusers": ["eager", NARROW], "model": "torchvision:net"}, True),
        ({"fusers": ["eager", NARROW | {"dtype": "float32"}], "dtypes": "float64"}, True),
        ({"fusers": ["eager", {"name": "q", "use": "eager", "quantize": "int8-dynamic"}]}, True),
        ({"fusers": ["eager", {"name": "rough", "use": "jit", "min_snr_db": 20}]}, True),
        ({"shapes": {"pretrained": True}}, True),
        ({"shapes": {"pretrained": False}, "dtypes": "float16"}, False),
        ({"dtypes": "float16", "model": "mlp"}, False),
    ],
)
def test_a_whole_group_gets_real_weights_if_accuracy_is_reported(planner, settings, is_real):
    members = planner.members(manifest(**settings))
    assert [member.cell.workload.wants_real_weights for member in members] == [is_real] * 2


def test_a_download_is_announced_before_it_starts_and_happens_once(planner):
    def run_job(member, log, job, reply):
        events.append(job.download)
        return ModelFound() if job.download else ModelFound("absent", download_may_help=True)

    events = []
    finder = ModelFinder(SimpleNamespace(run_job=run_job, notice=events.append))
    for member in planner.members(manifest(dtypes="float16", shapes={"batch": [1, 2]})):
        assert finder.find(member, Log()) == ModelFound()
    looked, notice, downloaded = events
    assert (looked, downloaded) == (False, True) and "the weights of hf:net" in notice


@pytest.fixture
def call(scripted):
    """Runs a command on a model whose bfloat16 variant is the quickest."""

    def script(member, found):
        workload, name = member.cell.workload, member.cell.fuser.name
        is_real = workload.wants_real_weights and not workload.missing_weights
        evidence = {"weights": "pretrained" if is_real else "random"}
        if workload.missing_weights:
            evidence["missing_weights"] = workload.missing_weights
        report = Finished(evidence=evidence, provenance=Provenance(own_code=True))
        plain = Script({"eager": 0.01, "jit": 0.005}.get(name, 0.002), report=report)
        if name == "bf16":
            check = CheckResult(Accuracy(snr_db=41.0))
            plain = replace(plain, facts=ModelFacts(is_narrowed=True), check=check)
        return replace(plain, found=found.get(name, ModelFound()))

    def call(command, *flags, found=None, **settings):
        scripted._script = lambda member: script(member, found or {})
        scripted.write("bench.json", manifest(fusers=["eager", "jit", NARROW], **settings))
        if command == "compare":
            scripted.commit()
        return scripted.call(command, "bench.json", *flags)

    return call


def weights_of(result):
    return {record["evidence"]["weights"] for record in result.records}


def test_fastest_advises_on_real_weights(call):
    result = call("fastest", "--fusers", "eager,jit,bf16")
    assert weights_of(result) == {"pretrained"}
    assert "--min-snr-db 40" in result.stdout and "random" not in result.stdout


@pytest.mark.parametrize("floor", [[], ["--min-snr-db", "30"]])
@pytest.mark.parametrize(
    ("how", "why"),
    [
        ({"found": dict.fromkeys(["eager", "jit", "bf16"], OFFLINE)}, "the hub is away"),
        ({"shapes": {"pretrained": False}}, "the shape has `pretrained: false`"),
    ],
)
def test_fastest_gives_no_advice_and_no_lossy_winner_on_random_weights(call, floor, how, why):
    result = call("fastest", "--fusers", "eager,jit,bf16", *floor, **how)
    assert "jit is fastest" in result.stdout and f"random weights, because {why}" in result.stdout
    assert "--min-snr-db" not in result.stdout and "less precise" in result.stdout


def test_fastest_does_not_try_slow_lossy_ways_on_random_weights(call):
    result = call("fastest", "--min-snr-db", "30", shapes={"pretrained": False})
    (answer,) = json.loads((result.out / "fastest.json").read_text())
    assert "random weights" in answer["not_tried"]["frozen-bf16"]


def test_if_one_cell_has_no_weights_none_has_and_the_run_still_resumes(scripted, call):
    result = call("run", found={"jit": OFFLINE})
    assert weights_of(result) == {"random"} and "41 dB (random)" in result.stdout
    (marked,) = (line for line in result.stdout.splitlines() if "ok, fastest" in line)
    assert marked.split()[0] == "jit"
    call("run", "--resume", found={"jit": OFFLINE})
    assert not scripted.measured


@pytest.mark.parametrize(
    ("found", "shape"), [(OFFLINE, {"pretrained": True}), (replace(OFFLINE, has_config=False), {})]
)
def test_what_is_needed_and_cannot_be_had_is_an_error(scripted, call, found, shape):
    result = call("run", found=dict.fromkeys(["eager", "jit", "bf16"], found), shapes=[shape])
    assert result.code == 1 and "the hub is away" in result.stdout and not scripted.measured


@pytest.mark.parametrize("command", [["run"], ["fastest"], ["compare", "--base", "HEAD"]])
def test_every_table_says_that_the_weights_are_random(scripted, call, command):
    result = call(*command, shapes={"pretrained": False})
    assert "random weights: net" in " ".join(result.stdout.split())
    for kind in ("table", "markdown", "html"):
        scripted.call_without_out("report", result.out, "--format", kind, "--output", f"a.{kind}")
        assert "random weights: net" in (scripted.path / f"a.{kind}").read_text()
