"""`fastest`, through the real code and the fake runner."""

import ast
import json

import pytest
from fake_runner import Script

from benchcell.search.ways.code import source_of
from benchcell.search.ways.table import WAYS
from benchcell_child.contract.checks import Accuracy, CheckResult
from benchcell_child.contract.messages import Finished, ModelFacts, Quantity

WRONG = Script(call_s=1e-4, check=CheckResult(Accuracy(snr_db=3.0), problem="it differs"))


def narrowed(milliseconds):
    check = CheckResult(Accuracy(snr_db=41.0))
    return Script(call_s=milliseconds / 1000, facts=ModelFacts(is_narrowed=True), check=check)


@pytest.fixture
def fastest(scripted):
    def call(ways, *flags, named=True):
        scripted.behaviour = {f"a/-/{way.name}": 10 for way in WAYS}
        scripted.behaviour |= {f"a/-/{name}": how for name, how in ways.items()}
        fusers = ["--fusers", ",".join(ways)] if named else []
        result = scripted.call("fastest", "nets.py:a", *fusers, *flags)
        saved = result.out / "fastest.json"
        return result, json.loads(saved.read_text())[0] if saved.exists() else None

    return call


def test_the_fastest_right_way_wins_and_only_the_leaders_are_measured_again(fastest):
    ways = {"eager": 10, "jit": 8, "onednn": 2, "frozen": 2.1, "te": WRONG, "aoti": "crash"}
    result, answer = fastest(ways)
    assert (result.code, answer["fuser"], answer["ties"]) == (0, "onednn", [])
    assert answer["speedup_interval"] == pytest.approx([5 / 1.0199, 5 * 1.0199])
    processes = [len(result[f"a/-/{name}"]["processes"]) for name in ("jit", "onednn", "frozen")]
    assert processes == [1, 3, 3]
    assert "onednn is fastest: 5.00x over eager" in result.stdout.splitlines()[1]


def test_a_lucky_first_look_does_not_win(fastest):
    lucky = Script(call_s=lambda child, turn: 0.001 if child == 0 else 0.009)
    result, answer = fastest({"eager": 10, "jit": lucky, "onednn": 5})
    assert (answer["fuser"], result["a/-/jit"]["speedup"]) == ("onednn", pytest.approx(10 / 9))


def test_the_baseline_wins_a_tie(fastest):
    _, answer = fastest({"jit": "noisy", "eager": 1.05}, "--budget", "0s")
    assert (answer["fuser"], answer["speedup"], answer["ties"]) == ("eager", 1, ["jit"])


def test_reduced_precision_is_shown_but_does_not_win_unasked(fastest):
    result, answer = fastest({"eager": 10, "bf16": narrowed(2), "jit": 5})
    assert answer["fuser"] == "jit"
    assert "less precise" in result.stdout and "--min-snr-db 40" in result.stdout


def test_a_floor_admits_it_and_the_best_lossless_way_is_named_too(fastest):
    result, answer = fastest({"eager": 10, "bf16": narrowed(2), "jit": 5}, "--min-snr-db", 35)
    assert (answer["fuser"], answer["lossless_fuser"]) == ("bf16", "jit")
    assert result["a/-/bf16"]["accuracy"]["min_snr_db"] == 35
    assert result["a/-/jit"]["accuracy"]["method"] == "tolerance"


def test_a_floor_admits_a_fuser_that_reduces_precision_by_itself(fastest):
    def rough(member):
        problem = None if member.cell.by_snr else "it differs"
        return Script(check=CheckResult(Accuracy(snr_db=50.0), problem))

    _, answer = fastest({"eager": 10, "nets.py:b": rough}, "--min-snr-db", 35)
    assert answer["fuser"] == "nets.py:b"


def test_hopeless_ways_are_listed_and_not_tried(scripted, fastest):
    result, answer = fastest({"onnxruntime": 3, "frozen": 6, "jit": "crash"}, named=False)
    reasons = answer["not_tried"]
    assert answer["fuser"] == "onnxruntime"
    assert "1.15 times as fast as frozen" in reasons["frozen-autotune"]
    report = scripted.call_without_out("report", result.out)
    assert report.code == 0 and "incomplete" not in report.stdout + report.stderr
    assert "builds on jit" in reasons["te"] and "--min-snr-db" in reasons["frozen-bf16"]


def test_the_time_limit_stops_the_search_and_there_is_still_an_answer(scripted, fastest):
    slow = Script(call_s=0.005, prepare_s=4)
    ways = {"eager": 10, "jit": slow, "onednn": slow, "te": slow, "old": 1}
    _, answer = fastest(ways, "--time-limit", "14s")
    assert answer["fuser"] in ("jit", "onednn") and list(answer["not_tried"]) == ["te", "old"]


def test_without_a_winner_it_exits_3_and_writes_no_file(scripted, fastest):
    result, answer = fastest({"eager": "crash", "jit": 1}, "--output", "fast.py")
    assert (result.code, answer["fuser"], list(answer["not_tried"])) == (3, None, ["jit"])
    assert not (scripted.path / "fast.py").exists()


def test_the_written_file_is_the_code_that_was_measured(scripted, fastest):
    fastest({"eager": 10, "frozen": 2}, "--output", "fast.py")
    (cell,) = {
        m.cell.id: m.cell for m, _ in scripted.host.started if m.cell.fuser.as_written
    }.values()
    code = source_of(cell)
    text = (scripted.path / "fast.py").read_text()
    assert code in text and "5.00x" in ast.get_docstring(ast.parse(text))


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--output", "nets.py"], "is being measured"),
        (["--output", "fast.txt"], "must name a Python file"),
        (["--output", "onnx.py"], "would hide the library"),
        (["--output", "nets.py/fast.py"], "cannot write"),
        (["--output", "fast.py", "--shape", "n=1,2"], "one model and shape"),
        (["--min-snr-db", "nan"], "must be a number"),
        (["--time-limit", "soon"], "--time-limit"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(scripted, fastest, flags, message):
    result, _ = fastest({"eager": 1}, *flags)
    assert (result.code, scripted.host) == (2, None) and message in result.stderr


def test_every_way_has_code_and_refers_only_to_earlier_ways(planner):
    manifest = {"fusers": [way.manifest_entry for way in WAYS], "benchmarks": [{"model": "mlp"}]}
    earlier = set()
    for way, member in zip(WAYS, planner.members(json.dumps(manifest))):
        assert {*way.needs, *way.at_most} <= earlier
        assert "optimize" in compile(source_of(member.cell), way.name, "exec").co_names
        earlier.add(way.name)


def test_a_pass_under_a_given_tolerance_is_not_called_lossless(scripted):
    loose = {"name": "loose", "use": "jit", "tolerance": 0.1}
    manifest = {"fusers": ["eager", loose], "benchmarks": [{"model": "nets.py:a"}]}
    (scripted.path / "loose.json").write_text(json.dumps(manifest))
    rough = Script(call_s=0.002, check=CheckResult(Accuracy(snr_db=33.0)))
    scripted.behaviour = {"a/-/eager": 10, "a/-/loose": rough}
    result = scripted.call("fastest", "loose.json", "--fusers", "eager,loose")
    assert "within the given tolerance (0.1)" in result.stdout and "33 dB" in result.stdout
    assert "no precision" not in result.stdout


def test_a_baseline_that_reduces_precision_is_said_to(fastest):
    result, _ = fastest({"bf16": narrowed(2), "jit": 4})
    assert "jit is fastest of the ways that may win: 0.50x" in result.stdout
    assert "bf16 was faster, at 41 dB" in result.stdout


def test_a_baseline_that_wins_with_reduced_precision_gives_its_accuracy(fastest):
    result, _ = fastest({"bf16": narrowed(2), "jit": 4}, "--min-snr-db", 35)
    assert "Its accuracy is 41 dB" in result.stdout


def test_it_shows_throughput_and_latency(fastest):
    report = Finished(readings={Quantity.ITEMS: 4}, unit="items")
    ways = {"eager": Script(0.01, report=report), "jit": Script(0.002, report=report)}
    result, _ = fastest(ways, "--latency", "100")
    assert "throughput is 2.00k items/s, against 400 items/s for eager" in result.stdout
    assert "p90" in result.stdout


def test_a_note_on_the_mean_agrees_with_the_scaled_record(fastest):
    eager = Script(call_s=lambda child, turn: 0.01 if child < 2 else 0.02)
    result, _ = fastest({"eager": eager, "jit": Script(call_s=0.03, mean_over_median=2), "te": 1})
    assert result["a/-/jit"]["mean_s"] == pytest.approx(0.12)
    assert "the mean is 120 ms" in result.stdout


def test_the_file_says_what_is_left_to_its_caller(scripted):
    scripted.behaviour = {"a/-/eager/dtype=bfloat16": 1}
    flags = ["--fusers", "eager", "--dtypes", "bfloat16", "--output", "fast.py"]
    scripted.call("fastest", "nets.py:a", *flags)
    text = " ".join((scripted.path / "fast.py").read_text().split())
    assert "inputs to bfloat16 first" in text
    assert "torch.set_num_threads(1)" in text


def by_size(milliseconds, tail_ms=0.0):
    """Takes 1 ms more for each row of the batch. Every 50th call takes `tail_ms` longer."""
    return lambda member: Script(
        call_s=(milliseconds + member.cell.workload.shape["batch"]) / 1000,
        extra_s=lambda call: (call % 50 == 49) * tail_ms / 1000,
    )


@pytest.mark.parametrize(
    ("limit", "tail_ms", "best"),
    [("1s", 0, (64, "jit")), ("20ms", 0, (8, "jit")), ("20ms", 30, (8, "eager")), ("1ms", 0, None)],
)
def test_max_p99_names_the_most_throughput_within_it(scripted, limit, tail_ms, best):
    scripted.write("nets.py", "def a(batch): ...\n")
    for batch in (1, 8, 64):
        scripted.behaviour[f"a/batch={batch}/eager"] = by_size(8)
        scripted.behaviour[f"a/batch={batch}/jit"] = by_size(4, tail_ms)
    words = ["--fusers", "eager,jit", "--shape", "batch=1,8,64", "--max-p99", limit]
    result = scripted.call("fastest", "nets.py:a", *words)
    answers = json.loads((result.out / "fastest.json").read_text())
    named = [(one["shape"]["batch"], one["fuser"]) for one in answers if one["is_best_setting"]]
    assert (result.code, named) == ((0, [best]) if best else (3, []))
