"""The roles of the untimed children that record a model's graphs, and write and check scripts."""

from __future__ import annotations

import inspect
import os
from dataclasses import replace
from pathlib import Path

import torch

from ..cell import build, dynamic_shapes
from ..check.cases import CaseRunner
from ..check.trials import Case, Trial
from ..compilers import dynamo_internals, graph_capture, remedies
from ..contract.catalogue import (
    INDUCTOR_CACHE_VARIABLE,
    split_file_reference,
    split_module_reference,
)
from ..contract.messages import Assign
from ..contract.outcomes import Phase
from ..contract.recipe_options import options_of
from ..contract.subgraphs import (
    SCRIPT,
    CheckScript,
    GraphsRecorded,
    MachineDescribed,
    RecordGraphs,
    ScriptChecked,
    ScriptWritten,
    Stage,
    WriteScript,
)
from ..narrowing.recorder import GraphRecorder, locate
from ..narrowing.writing import Recording, write_script
from ..preparation import PreparedCell, open_machinery
from ..profiling.own_code import OwnCode
from ..profiling.profiler import entry_of
from ..recipes.dynamo import compile_keywords
from ..state import snapshot
from ..user_code import files, loading
from .conversation import Conversation

_RECORDING = "recording"


def record_graphs(assignment: Assign, job: RecordGraphs, driver: Conversation) -> GraphsRecorded:
    workload, folder = assignment.workload, Path(job.folder)
    own_code, before = OwnCode(os.path.realpath(os.getcwd()), ()), _settings()
    recorder = GraphRecorder(folder, own_code, keeps_grad=job.stage is Stage.DYNAMO)
    graph_capture.register_backend(recorder.run, with_autograd=job.stage is not Stage.DYNAMO)
    use = f"dynamo:{graph_capture.BACKEND}"
    fuser = replace(assignment.fuser, use=use, options={}, compile_mode=None, fullgraph=False)
    cell = PreparedCell(workload, fuser, driver.start_phase)
    if workload.dynamic != "static":
        cell.mark_dynamic(dynamic_shapes.find_dims(cell.built, cell.device))
    cases = CaseRunner(cell) if job.is_checked else None
    settings = sorted(_settings() - before)
    driver.start_phase(Phase.COMPILE)
    cell.compile()
    recorder.is_on = True
    if cases:
        cases.run(snapshot.load(Path(job.trial)) if job.trial else Trial(Case.BEFORE_TIMING))
    else:
        cell.call_once()
    keywords = compile_keywords(options_of(assignment.fuser, workload, {}))
    keywords |= {"dynamic": workload.dynamic != "static"}
    operations, code = recorder.operations(), _model_code(assignment, cell)
    recording = Recording(operations, recorder.results, keywords, settings, code)
    snapshot.save(recording, folder / _RECORDING)
    breaks = (locate(stack, own_code)[0] for stack, _ in dynamo_internals.graph_break_stacks())
    entry = entry_of(cell.built, own_code)
    # A message has a limited size. A model of stock layers has no line but its factory's.
    listed = tuple(
        replace(one, code="", location=one.location or (entry.location if entry else ""))
        for one in operations
    )
    return GraphsRecorded(
        listed, tuple(dict.fromkeys(breaks)), bool(code), tuple(loading.user_files())
    )


def _settings() -> set[str]:
    """Returns the code of the settings that a model's code may change."""
    return graph_capture.settings() | {
        f"torch.set_float32_matmul_precision({torch.get_float32_matmul_precision()!r})",
        f"torch.backends.mkldnn.enabled = {torch.backends.mkldnn.enabled}",
        f"torch.use_deterministic_algorithms({torch.are_deterministic_algorithms_enabled()})",
    }


def _model_code(assignment: Assign, cell: PreparedCell) -> list[str]:
    """Returns the lines that run the user's factory, which may register operators or passes."""
    workload = assignment.workload
    if in_file := split_file_reference(workload.model):
        folder, module, name = str(Path(in_file[0]).parent), Path(in_file[0]).stem, in_file[1]
    elif in_module := split_module_reference(workload.model):
        folder, (module, name) = workload.folder, in_module
    else:
        return []
    keywords = build.full_shape(workload)
    parameters = inspect.signature(loading.load_function(workload.model)).parameters
    for key, value in (("device", cell.device.torch_device), ("dtype", torch.float32)):
        if key in parameters and parameters[key].default is inspect.Parameter.empty:
            keywords[key] = value
    return [
        "import importlib",
        f"sys.path[:0] = {[folder, *assignment.pythonpath]!r}",
        f"importlib.import_module({module!r}).{name}(**{keywords!r})",
    ]


def describe_machine() -> MachineDescribed:
    from torch.utils import collect_env

    return MachineDescribed(collect_env.get_pretty_env_info())


def write_subgraph(assignment: Assign, job: WriteScript) -> ScriptWritten:
    workload = assignment.workload
    open_machinery(workload.threads, workload.device)
    recording: Recording = snapshot.load(Path(job.recording, _RECORDING))
    function, has_backward = write_script(job, recording, workload.threads)
    chosen = [recording.operations[position] for position in job.positions]
    changes = list(remedies.exclusions(chosen))
    if recording.keywords["backend"] == "inductor":
        changes[:0] = remedies.of_inductor(chosen, job.finding, workload.device_kind)
    return ScriptWritten(function, has_backward, tuple(changes))


def check_subgraph(assignment: Assign, job: CheckScript, driver: Conversation) -> ScriptChecked:
    open_machinery(assignment.workload.threads, assignment.workload.device)
    script = files.import_file(Path(job.folder, SCRIPT))
    driver.start_phase(Phase.COMPILE)
    exec(assignment.fuser.prelude, {"torch": torch})
    os.environ[INDUCTOR_CACHE_VARIABLE] = os.path.join(job.folder, "cache")
    return ScriptChecked(*script.find_fault(script.CASE) or ())
