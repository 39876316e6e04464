"""A user's folder in which the real commands run on a `FakeHost`, so that results are exact.

A test says how each cell behaves in `behaviour`, by the cell's id. For compare and bisect, each
commit and each interpreter has a `behaviour.json` of its own, which the cells of that side follow.
A behaviour is a number of milliseconds a call, a key of `OUTCOMES`, or a `Script`. In
`behaviour` it may also be a function of the member that gives one of those.
"""

import contextlib
import io
import json
import shlex
import signal
import subprocess
from pathlib import Path

from fake_runner import FakeHost, Script, crash
from project import Result

from benchcell.cli.dispatch import run_command
from benchcell.errors import Interrupted
from benchcell.processes.faults import Fault
from benchcell_child.contract.messages import Finished, Provenance
from benchcell_child.contract.outcomes import Phase, ReasonCode, SkippedBy, Status

BEHAVIOUR_FILE = "behaviour.json"
OWN_CODE = Finished(provenance=Provenance(own_code=True))


def _noisy_call_s(child, turn):
    """Varies so much between children, around 1 ms, that no interval gets narrow."""
    return 0.001 * (0.5, 2.0, 1.0)[child % 3]


def _press_ctrl_c(child, turn):
    raise Interrupted(signal.SIGINT)


def _skipped_by(who):
    return Script(fault=Fault(Status.SKIPPED, "scripted", Phase.BUILD, who))


OUTCOMES = {
    "crash": Script(fault=crash()),
    "ctrl-c": Script(call_s=_press_ctrl_c),
    "fallback": Script(report=Finished(fallback="nothing was fused")),
    "noisy": Script(call_s=_noisy_call_s, report=OWN_CODE),
    "not found": Script(
        fault=Fault(Status.ERROR, "scripted", Phase.BUILD, reason_code=ReasonCode.NOT_FOUND)
    ),
    "skipped by the machine": _skipped_by(SkippedBy.MACHINE),
    "skipped by the model": _skipped_by(SkippedBy.MODEL),
}


class ScriptedProject:
    """`path` must be the working directory. Results and temp folders go beside it."""

    def __init__(self, path):
        self.path = path
        self.out = path.parent / "out"
        self.behaviour = {}
        self.build = None  # if set, it replaces the fake host's Python and torch
        self.cores = 1  # that are idle
        self.host = None  # of the latest command
        self.write("nets.py", "".join(f"def {name}(n=1): ...\n" for name in "abc"))

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def write_manifest(self, names, **settings):
        """Writes bench.json, with a benchmark for each letter of `names`."""
        benchmarks = [{"model": f"nets.py:{name}"} for name in names]
        self.write("bench.json", {"fusers": "eager", "benchmarks": benchmarks, **settings})

    def write_interpreter(self, name, **behaviour):
        """Makes an interpreter that is never started, and whose cells behave as given."""
        self.write(f"{name}/{BEHAVIOUR_FILE}", behaviour)
        python = self.write(f"{name}/python", "")
        python.chmod(0o755)
        return str(python)

    def git(self, *words):
        return subprocess.check_output(["git", *words], cwd=self.path, text=True).strip()

    def commit(self, **behaviour):
        """Commits everything. Each keyword gives a benchmark's behaviour at this commit."""
        if not (self.path / ".git").exists():
            self.git("init", "-q", "-b", "main", "--template=")
        self.write(BEHAVIOUR_FILE, behaviour)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "A change")
        return self.git("rev-parse", "HEAD")

    def make_host(self, launch, notice):
        self.host = FakeHost(self.path.parent / "temp", self._script)
        self.host.build, self.host.cpus = self.build or self.host.build, self.cores
        return self.host

    def _script(self, member):
        behaviour = self.behaviour.get(member.cell.id) or _behaviour_of_side(member)
        if callable(behaviour):
            behaviour = behaviour(member)
        if isinstance(behaviour, Script):
            return behaviour
        if isinstance(behaviour, str):
            return OUTCOMES[behaviour]
        return Script(call_s=behaviour / 1000, report=OWN_CODE)

    @property
    def measured(self):
        """The ids of the cells for which the latest command started a child, sorted."""
        return sorted({cell_id for cell_id, _ in self.host.children_of})

    def call(self, *words, out=None):
        """Runs a command line in this process, and adds `--out` to it."""
        out = self.path.parent / out if out else self.out
        return self._call([*map(str, words), "--out", str(out)], out)

    def call_without_out(self, *words):
        return self._call(list(map(str, words)), self.out)

    def resume_as_told(self, stopped):
        """Runs the command that a stopped command printed."""
        words = shlex.split(stopped.stderr.partition("to resume: ")[2].splitlines()[0])
        return self._call(words[words.index("benchcell") + 1 :], stopped.out)

    def _call(self, words, out):
        stdout, stderr = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
            code = run_command(words, self.make_host)
        assert "Traceback" not in stderr.getvalue(), stderr.getvalue()
        return Result(code, stdout.getvalue(), stderr.getvalue(), out)


def _behaviour_of_side(member):
    if member.side.tree is None:
        return 1
    for folder in (Path(member.side.python).parent, Path(member.side.tree.root)):
        if (folder / BEHAVIOUR_FILE).exists():
            return json.loads((folder / BEHAVIOUR_FILE).read_text()).get(member.cell.benchmark, 1)
    return 1
