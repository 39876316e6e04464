"""What `benchcell run` prints, where it saves, and how it exits."""

import os
import pty

from project import PATIENCE_S


def test_a_run_that_measures_nothing_exits_3_unless_no_skip_is_given(project):
    manifest = {"fusers": "eager", "skip": {"reason": "later"}, "benchmarks": {"model": "mlp"}}
    skipped = project.run(manifest)
    assert (skipped.code, skipped.records[0]["skipped_by"]) == (3, "rule")
    assert project.run(manifest, "--no-skip").records[0]["status"] == "ok"


def test_a_terminal_gets_a_bar_and_results_go_to_a_new_ignored_folder(project):
    screen, terminal = pty.openpty()
    words = ["run", "zoo.py:small", "--shape", "n=1,2", "--fusers", "eager", "--quick"]
    driver = project.start(*words, stderr=terminal, env={"CI": "", "TERM": "xterm"})
    stdout, _ = driver.communicate(timeout=PATIENCE_S)
    shown = os.read(screen, 1 << 16).decode()
    assert "\r[#####-----] 1/2" in shown
    assert "  timing small/n=2/eager" in shown
    assert "\r" not in stdout
    assert (project.path / "bench-results/latest/results.jsonl").read_text().count("\n") == 2
    assert (project.path / "bench-results/.gitignore").read_text() == "*\n"
