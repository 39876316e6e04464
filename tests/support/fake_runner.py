"""A scripted stand-in for processes, with a fake clock, so that measuring is tested exactly.

A test gives `FakeHost` a function that says how each member's children behave:

    host = FakeHost(folder, lambda member: Script(call_s=0.002))
    results = measure_group(group, host)
"""

import contextlib
import itertools
import subprocess
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from fake_profiles import Line, report_of, turn_of

from benchcell.cells import Cell, Comparing, Group, Member, Side, Stopping
from benchcell.processes.faults import Fault
from benchcell_child.contract import checks, messages, profiles, side_outputs
from benchcell_child.contract.downloads import ModelFound
from benchcell_child.contract.messages import Quantity
from benchcell_child.contract.outcomes import Phase, Status
from benchcell_child.contract.workload import Fuser, Workload


@dataclass(frozen=True)
class Script:
    """How the children of one member behave."""

    # Seconds a call: a number, or a function of the child's number and the turn's (both from 0).
    call_s: float | Callable[[int, int], float] = 0.001
    mean_over_median: float = 1.0
    # By the child's number: the seconds that page faults add to a call, until it is made steady.
    faulting_s: Callable[[int], float] = lambda child: 0.0
    fault_in_profile: Fault | None = None
    prepare_s: float = 0.1
    memory_bytes: int = 10**6
    shareable: bool = True
    fails_beside_others: bool = False  # while they are building too
    found: ModelFound = field(default_factory=ModelFound)  # the files of a model by name
    compiles_in_turns: bool = False
    facts: messages.ModelFacts = field(default_factory=messages.ModelFacts)
    # The final report: a message, or a function of the child's number.
    report: messages.Finished | Callable[[int], messages.Finished] = field(
        default_factory=messages.Finished
    )
    check: checks.CheckResult = field(default_factory=checks.CheckResult)
    new_values: messages.NewValuesTried = field(default_factory=messages.NewValuesTried)
    clock_speed: float = 1.0
    # The seconds that a call takes beyond `call_s`, by the number of the call in its process.
    extra_s: Callable[[int], float] | None = None
    wall_s: Callable[[float], float] = lambda seconds: seconds  # of a single call
    # How its outputs compare with the other side's, at first and, if that differs, in each rerun.
    outputs: side_outputs.OutputsCompared = field(default_factory=side_outputs.OutputsCompared)
    reruns: tuple[side_outputs.OutputsCompared | Fault, ...] = ()
    reference_facts: checks.ReferenceFacts = field(default_factory=checks.ReferenceFacts)
    # Raised in its phase by every child from number `faulty_child` on.
    fault: Fault | None = None
    faulty_child: int = 0


def crash(phase=Phase.BUILD, status=Status.CRASHED):
    return Fault(status, "scripted", phase)


def group_of(*fusers, **stopping):
    """A group with one cell for each fuser's name. Each cell's id is that name."""
    cells = [
        Cell(id=name, full_id=name, benchmark="net", workload=Workload("net"), fuser=fuser(name))
        for name in fusers
    ]
    kind = Comparing if "threshold" in stopping else Stopping
    return Group(tuple(Member(cell, Side("python")) for cell in cells), kind(**stopping))


def fuser(name):
    if name in ("eager", "twin"):
        return Fuser(name, "eager")
    return Fuser(name, name if ".py:" in name else "jit")


class FakeRunner:
    def __init__(self, host, member, job, budget):
        self._host, self._member, self._job, self._budget = host, member, job, budget
        self._script = host.script(member)
        key = (member.cell.id, member.side)
        self._number, self._turns = host.children_of[key], itertools.count()
        host.children_of[key] += 1
        self.pid, self.phase, self.spent_s = next(host.pids), Phase.START, 0.0
        self.frozen, self._calls_made, self._is_beside_others = False, 0, False
        self._faulting_s, self.is_alive = self._script.faulting_s(self._number), True

    def _spend(self, phase, seconds):
        self.phase, self.frozen = phase, False
        others = [other for other in self._host.alive if other is not self]
        may_overlap = self._is_beside_others and phase in (Phase.BUILD, Phase.COMPILE)
        assert may_overlap or all(other.frozen for other in others), "two children ran at once"
        self.spent_s += seconds
        self._host.clock_s += seconds
        fault = self._script.fault
        if fault and fault.phase is phase and self._number >= self._script.faulty_child:
            raise fault

    def _call_s(self, turn):
        call_s = self._script.call_s
        return self._faulting_s + (call_s(self._number, turn) if callable(call_s) else call_s)

    def _extra_s(self, calls):
        """Returns the extra seconds of each of the next calls."""
        first, self._calls_made = self._calls_made, self._calls_made + calls
        extra_s = self._script.extra_s or (lambda call: 0.0)
        return [extra_s(call) for call in range(first, first + calls)]

    def ask(self, request, reply):
        answers = {
            messages.WarmUp: self.warm_up,
            messages.TakeTurn: self.take_turn,
            messages.TimeSingleCalls: self.time_single_calls,
            messages.Finish: self.finish,
            messages.TryNewValues: self.try_new_values,
            profiles.ListPackages: self.list_packages,
            profiles.TraceLines: self.trace_lines,
            profiles.ProfileOperators: self.profile_operators,
        }
        answer = answers[type(request)](request)
        assert isinstance(answer, reply)
        return answer

    def first_reply_within(self, seconds, reply):
        if self.phase is Phase.START:  # its factory runs, and then it compiles
            self.phase = Phase.BUILD
            self._host.built_together += 1
            return None
        if self.phase is Phase.BUILD:
            self.phase = Phase.COMPILE
            return None
        self._is_beside_others = True
        return self.first_reply(reply)

    def preload_for_later(self):
        return False

    def first_reply(self, reply):
        request = self._job
        if self._is_beside_others and self._number and self._script.fails_beside_others:
            raise crash()
        self._host.preparations[self._member.cell.id] += 1
        self._spend(Phase.BUILD, self._script.prepare_s)
        own_limit = self._member.cell.memory_limit_bytes
        self._budget.charge(self.pid, self._script.memory_bytes, own_limit, self.phase)
        self._spend(Phase.COMPILE, 0)
        if request.recording:
            self._host.recordings.append(request.recording)
            self._host.owners[request.recording.folder] = self._member
        facts = self._script.facts if request.first else None
        return messages.Prepared(self._script.shareable, facts)

    def warm_up(self, request):
        self._spend(Phase.WARMUP, 0)
        self._extra_s(request.fewest_calls)
        self._faulting_s *= not request.steady
        return messages.WarmedUp(self._call_s(0))

    def take_turn(self, request):
        call_s = self._call_s(next(self._turns))
        started_at = self._host.clock_s * self._script.clock_speed
        self._spend(Phase.MEASURE, max(call_s, request.seconds))
        timed = messages.Calls(1, call_s * self._script.mean_over_median)
        if self._script.extra_s:  # as a real child, it makes two calls or more unless they are slow
            calls = max(round(1.5 * request.seconds / call_s), 2 if call_s < 0.1 else 1)
            timed = messages.Calls(calls, calls * call_s + sum(self._extra_s(calls)))
        return messages.Turn(
            {Quantity.TIME: call_s * self._script.clock_speed},
            started_at,
            self._host.clock_s * self._script.clock_speed,
            timed,
            page_faults_per_call=self._faulting_s / 1e-6,
            compiled=self._script.compiles_in_turns,
        )

    def time_single_calls(self, request):
        seconds = [self._call_s(0) + extra_s for extra_s in self._extra_s(request.count)]
        self._spend(Phase.MEASURE, sum(seconds))
        return messages.SingleCallsTimed(tuple(seconds), tuple(map(self._script.wall_s, seconds)))

    def list_packages(self, request):
        return profiles.PackagesListed()

    def _program(self):
        return [Line("work(x)", python_us=self._call_s(0) * 1e6)]

    def trace_lines(self, request):
        self._spend(Phase.MEASURE, 0.1)
        if self._script.fault_in_profile:
            raise self._script.fault_in_profile
        return turn_of(self._program())

    def profile_operators(self, request):
        return report_of(self._program())

    def finish(self, request):
        report = self._script.report
        report = report(self._number) if callable(report) else report
        readings = {Quantity.PEAK_MEMORY: self._script.memory_bytes, **report.readings}
        if request.weigh:
            readings.setdefault(Quantity.NEEDED_MEMORY, readings[Quantity.PEAK_MEMORY])
        return replace(report, readings=readings)

    def try_new_values(self, request):
        self._spend(Phase.CHECK, 0)
        return self._script.new_values

    def freeze(self):
        self.frozen = True

    def end(self):
        self._budget.release(self.pid)
        self._host.alive.remove(self)


class FakeHost:
    """Implements `Host` without any process. Time passes only when a scripted child works."""

    def __init__(self, folder, script=lambda member: Script(), free_bytes=10**10):
        self.script, self.free_bytes = script, free_bytes
        self.build = messages.Build("steady", "3.11.0", "2.13.0")
        self.cpus_are_shared, self.cpus, self.built_together = False, 1, 0
        self.clock_s = 0.0
        self.notices = []
        self.alive = []
        self.children_of = Counter()  # by the cell's id and its side
        self.preparations = Counter()  # by the cell's id
        self.launch = "fork"
        self.owners = {}  # the member that recorded in each folder
        self.recordings = []
        self.tried = []  # the head of each rerun that compares outputs
        self.started = []  # for each child: its member, and whether its cache was warm
        self.alive_at_start = defaultdict(list)  # other cells' ids, for each child of a cell
        self.pids = itertools.count(1000)
        self._folder, self._names = folder, itertools.count()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        assert not self.alive, "a child was left running"

    def now(self):
        return self.clock_s

    def notice(self, text):
        self.notices.append(text)

    def new_folder(self):
        while (folder := self._folder / f"fake-{next(self._names)}").exists():
            pass
        folder.mkdir(parents=True)
        return folder

    def free_memory(self):
        return self.free_bytes

    def idle_cores(self):
        return self.cpus

    def claim_cpus(self, count):
        return contextlib.nullcontext((list(range(count)), not self.cpus_are_shared))

    def reserve_devices(self, members):
        return contextlib.nullcontext()

    def make_room_for(self, sides):
        pass

    def find_model(self, member, log):
        return self.script(member).found

    def prime_compiler(self, member, log, progress):
        fault = self.script(member).fault
        if fault and fault.phase is Phase.START:
            raise fault

    def start_runner(self, member, job, cache, log, budget, progress):
        self.started.append((member, cache.exists()))
        self.alive_at_start[member.cell.id].append([one._member.cell.id for one in self.alive])
        cache.mkdir(exist_ok=True)
        self.alive.append(FakeRunner(self, member, job, budget))
        return self.alive[-1]

    def end_runners(self, runners):
        for runner in runners:
            runner.end()

    def run_job(self, member, log, job, reply):
        for one in self.alive:  # only another group's child may be there, waiting for its turn
            is_of_another_group = one._member.cell.workload.shape != member.cell.workload.shape
            is_waiting = is_of_another_group and one.frozen and one.phase is Phase.COMPILE
            assert is_waiting, "an untimed job ran beside a timed child"
        if isinstance(job, side_outputs.CompareOutputs):
            return self.script(member).outputs
        if isinstance(job, side_outputs.RecordHead):
            self.tried.append(member)
        if isinstance(job, side_outputs.JudgeHead):
            head = self.script(self.tried[-1])
            outcome = head.reruns[job.rerun.in_eval_mode] if head.reruns else head.outputs
            if isinstance(outcome, Fault):
                raise outcome
            return outcome
        if isinstance(job, checks.CheckOutputs):
            owners = [self.owners[candidate.folder] for candidate in job.candidates]
            results = tuple(self.script(owner).check for owner in owners)
            return reply(results, self.script(member).reference_facts)
        return reply()

    def recover(self):
        pass

    def known_build(self, side):
        return self.build

    def find_build(self, member):
        return self.build

    def launch_method(self, side):
        return self.launch

    def run_command(self, command, log, each_second):
        done = subprocess.run(
            command.text, shell=True, cwd=command.folder, env=command.env, capture_output=True
        )
        log.write(done.stdout + done.stderr)
        return done.returncode
