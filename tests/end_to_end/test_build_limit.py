"""A --build that hangs shows its last line, and is stopped with everything that it started."""

import psutil
import pytest

from benchcell.measure.process_host import ProcessHost
from benchcell.sides.revisions.checkouts import BuildCommand


def test_a_build_that_hangs_is_stopped_and_the_comparison_exits_2(repo):
    repo.add_benchmark()
    flags = ["--base", repo.commit(), "--build", "sleep 600", "--build-timeout", "0.2s"]
    result = repo.benchcell("compare", *flags, standalone=True)
    assert (result.code, "after 0.2s; --build-timeout sets" in result.stderr) == (2, True)
    repo.assert_nothing_left()


@pytest.mark.slow
def test_progress_has_the_builds_last_line(tmp_path):
    script = "sleep 600 & echo $! > pid; printf 'step 1\\nstep 2\\n'; "
    script += "while [ ! -e seen ]; do sleep 0.02; done"
    shown = []

    def progress(subject, phase):
        shown.append(subject)
        (tmp_path / "seen").touch()

    with ProcessHost("fork", print) as host:
        assert BuildCommand(script, 200).run(tmp_path, "abc", host, progress) is None
        assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))
    assert shown[0] == "abc: step 2"
