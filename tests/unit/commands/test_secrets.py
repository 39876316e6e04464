"""No command saves or shows a secret, and a value that only looks like one changes no result."""

import json

import pytest
from fake_runner import Script
from leaks import leaks

import benchcell
from benchcell.masking import MASK, is_masked
from benchcell.processes.faults import Fault
from benchcell.reports.formats import FORMATS
from benchcell.results.run_info import read_info
from benchcell_child.contract.outcomes import Phase, Status

TOKEN, INLINE, PASSWORD, SHORT = "Qx7Lm2Vb9Zr4Tk8Wn3Yc", "swordfish", "Hj5Gd1Fs6Ap0", "pW9z"
SECRETS = (TOKEN, INLINE, PASSWORD, SHORT)
VARIANT = f"{{name: mine, use: eager, env: {{MY_TOKEN: {INLINE}}}}}"
BUILD = f"echo https://me:{SHORT}@host.invalid {TOKEN}"


def raising(message):
    return Script(fault=Fault(Status.ERROR, message, Phase.BUILD))


@pytest.fixture
def leaky(scripted, monkeypatch):
    """A repository whose second commit is slower, with secrets wherever users put them."""
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("TRITON_REDIS_PASS", PASSWORD)
    monkeypatch.setenv("TORCH_MIRROR", f"https://me:{SHORT}@host.invalid")
    scripted.write_manifest("ab")
    scripted.commit(a=1)
    scripted.commit(a=2)
    scripted.git("remote", "add", "origin", f"https://me:{PASSWORD}@host.invalid/repo")
    scripted.behaviour["b/-/mine"] = raising(f"ValueError: {TOKEN} and {INLINE}")
    return scripted


def reports_of(project):
    return [project.call_without_out("report", project.out, "--format", name) for name in FORMATS]


def test_a_run_and_its_reports_hold_no_secret(leaky):
    result = leaky.call("run", "bench.json", "--fusers", "eager", "--fusers", VARIANT)
    assert result["b/-/mine"]["reason"] == f"ValueError: {MASK} and {MASK}"
    assert not leaks(SECRETS, [leaky.out], result, *reports_of(leaky))
    assert is_masked(read_info(leaky.out).command)


def test_a_comparison_its_step_summary_and_its_work_dir_hold_no_secret(leaky, monkeypatch):
    work = leaky.path.parent / "work"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(work / "step.md"))
    options = ["--base", "HEAD~", "--build", BUILD, "--work-dir", work, "--fusers", VARIANT]
    result = leaky.call("compare", "bench.json", *options)
    assert result.comparisons["a/-/mine"]["verdict"] == "slower"
    assert "slower" in (work / "step.md").read_text()
    assert not leaks(SECRETS, [leaky.out, work], result, *reports_of(leaky))


def test_a_bisect_holds_no_secret_and_resumes_when_it_is_given_again(leaky):
    words = ["bisect", "bench.json", "--good", "HEAD~", "--bad", "HEAD", "--build", BUILD]
    first = leaky.call(*words, "--fusers", VARIANT)
    again = leaky.call(*words, "--fusers", VARIANT, "--resume")
    assert (first.code, again.code, leaky.measured) == (0, 0, [])
    assert not leaks(SECRETS, [leaky.out], first, again)


def test_an_error_holds_no_secret(leaky):
    url = f"https://me:{SHORT}@host.invalid/a b"
    results = [
        leaky.call("compare", "bench.json", "--base-with", url),
        leaky.call("compare", "bench.json", "--base", "HEAD~", "--build", f"{BUILD}; false"),
        leaky.call("run", "bench.json", "--fusers", VARIANT[:-1]),
    ]
    assert [result.code for result in results] == [2, 2, 2]
    assert not leaks(SECRETS, [], *results)
    with pytest.raises(ValueError, match=r"me:\[masked\]@"):
        benchcell.compare("bench.json", base_with=url)


def test_a_token_in_a_shape_stays_out_of_the_id(leaky):
    words = ["run", "nets.py:a", "--fusers", "eager", "--shape", f"n={TOKEN}"]
    result = leaky.call(*words)
    assert result[f"a/n={MASK}/eager"]["shape"] == {"n": MASK}
    assert not leaks(SECRETS, [leaky.out], result)
    assert (leaky.call(*words, "--resume").code, leaky.measured) == (0, [])


def test_a_secret_that_an_earlier_release_saved_is_not_passed_on(scripted, monkeypatch):
    scripted.write_manifest("a")
    scripted.behaviour["a/-/eager"] = raising(TOKEN)
    assert scripted.call("run", "bench.json")["a/-/eager"]["reason"] == TOKEN
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert benchcell.load(scripted.out)[0].reason == MASK
    assert not leaks(SECRETS, [], *reports_of(scripted))


def test_names_and_numbers_in_variables_change_no_result(scripted, monkeypatch):
    variables = {"CACHE_KEY": "inductor", "SORT_KEY": "12345678", "DB_PASSWORD": "benchmark"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    cell = "a/n=12345678/inductor"
    scripted.behaviour[cell] = Script(memory_bytes=12345678)
    result = scripted.call(
        "run", "nets.py:a", "--fusers", "eager,inductor", "--shape", "n=12345678"
    )
    assert result[cell]["peak_memory_bytes"] == 12345678
    assert not leaks([MASK], [scripted.out], result, *reports_of(scripted))
    report = scripted.call_without_out("report", scripted.out, "--format", "json")
    assert json.loads(report.stdout)[1]["benchmark"] == "a"
    assert (scripted.call("run", "--resume").records, scripted.measured) == (result.records, [])


def test_a_value_that_names_a_fuser_or_is_in_a_files_name_stays_in_the_saved_command(
    scripted, monkeypatch
):
    monkeypatch.setenv("CACHE_KEY", "inductor")
    monkeypatch.setenv("DB_PASSWORD", "benchmark")
    scripted.write("benchmarks.py", "def net(): ...")
    result = scripted.call("run", "benchmarks.py:net", "--fusers", "{name: mine, use: inductor}")
    assert not is_masked(read_info(result.out).command)
    assert (scripted.call("run", "--resume").code, scripted.measured) == (0, [])
