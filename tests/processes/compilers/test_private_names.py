"""The private names that the child uses still exist in the installed torch, and still work.

The child tolerates many missing names, so that it runs on old versions. Without these tests, a
rename in torch would silently change what a record means.
"""

import ast
import functools
import inspect
import logging
import os
import re
from pathlib import Path

import pytest
import torch

import benchcell_child
from benchcell_child.compilers import (
    dynamo_frames,
    dynamo_internals,
    export_internals,
    graph_capture,
    inductor_internals,
    inductor_setup,
    torchscript_internals,
)
from benchcell_child.compilers.names import assign, lookup
from benchcell_child.contract.catalogue import (
    COMPILER_DEFAULTS,
    FUSERS,
    INDUCTOR_CACHE_VARIABLE,
    NO_TELEMETRY,
)
from benchcell_child.state.walk import Slot

# These are tried only after the current name has turned out to be missing.
ONLY_IN_OLD_TORCH = {"torch._inductor.codecache:cpp_compiler", "torch._inductor.config:_config"}


def names_in(module):
    """Returns every string in the module's source that names a module or an attribute."""
    nodes = ast.walk(ast.parse(inspect.getsource(module)))
    strings = {node.value for node in nodes if isinstance(node, ast.Constant)}
    return {text for text in strings if re.fullmatch(r"(torch|sympy)\.[\w.:]+", str(text))}


MODULES = (dynamo_frames, dynamo_internals, inductor_internals, inductor_setup, graph_capture)
NAMES = set().union(*map(names_in, MODULES))


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv(INDUCTOR_CACHE_VARIABLE, str(tmp_path / "cache"))


@pytest.fixture
def restore():
    """Returns a function that saves some of torch's names. They are put back after the test."""
    saved = {}
    yield lambda *names: saved.update({name: lookup(name) for name in names})
    for name, value in saved.items():
        assign(name, value)


@pytest.fixture
def fresh_dynamo():
    def reset():
        torch._dynamo.reset()
        torch._dynamo.utils.counters.clear()

    reset()
    yield
    reset()


def test_the_names_are_collected_from_the_source():
    assert ONLY_IN_OLD_TORCH | {"torch._dynamo.utils:counters", "torch._dynamo"} <= NAMES


@pytest.mark.parametrize("name", sorted(NAMES - ONLY_IN_OLD_TORCH))
def test_the_name_resolves(name):
    assert lookup(name) is not None


def private_attributes_outside_compilers():
    """Returns each `x._name` in the rest of the child, where `x` may be one of torch's objects."""
    names = set()
    for path in Path(benchcell_child.__file__).parent.rglob("*.py"):
        if path.parent.name in ("compilers", "winner"):
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            is_private = isinstance(node, ast.Attribute) and re.match(r"_[a-zA-Z]", node.attr)
            if is_private and ast.unparse(node.value) not in (
                "self",
                "cls",
                "super()",
                "os",
                "sys",
            ):
                names.add(node.attr)
    return names


def test_the_private_names_of_tensors_and_modules_resolve():
    names = private_attributes_outside_compilers()
    assert {"_int_mm", "_apply", "_version", "_nnz", "_values", "_indices"} <= names
    owners = (torch, torch.ones(1), torch.nn.Module(), torch.cuda, Slot)
    assert [name for name in names if not any(hasattr(owner, name) for owner in owners)] == []


@pytest.mark.parametrize(
    ("module", "words"),
    [
        ("torch._dynamo.exc", [f"class {dynamo_internals._BACKEND_FAILURE}("]),
        ("torch._inductor.exc", [f"class {name}(" for name in inductor_internals._TRITON_FAILURES]),
        ("torch._inductor.output_code", [inductor_internals._PROFILER_EVENT_PREFIX]),
    ],
)
def test_torch_still_uses_the_words_that_are_matched_as_text(module, words):
    source = source_of(module)
    assert [word for word in words if word not in source] == []


def source_of(module):
    return (Path(torch.__file__).parent.parent / f"{module.replace('.', '/')}.py").read_text()


def test_the_variables_that_children_get_by_default_are_still_read():
    source = source_of("torch._inductor.config") + source_of("torch._functorch.config")
    torch_variables = COMPILER_DEFAULTS.keys() - NO_TELEMETRY.keys()
    assert [name for name in torch_variables if name not in source] == []


def test_the_variables_that_turn_dynamo_off_are_still_read():
    source = source_of("torch._dynamo.config") + source_of("torch._dynamo.eval_frame")
    assert all(f'"{name}"' in source for name in dynamo_internals._DISABLING_VARIABLES)


def test_inductors_counters_are_read_under_the_names_that_it_writes(fresh_dynamo):
    source = source_of("torch._inductor.codecache") + source_of("torch._inductor.output_code")
    for name in re.findall(r'counters\["inductor"\]\["(\w+)"\] \+= 1', source):
        torch._dynamo.utils.counters["inductor"][name] = 1
    assert inductor_internals.evidence() == {"cache_hits": 1}
    assert inductor_internals.skipped_cuda_graphs()


def test_dynamo_counts_graphs_breaks_and_recompiles(fresh_dynamo):
    @torch.compile(backend="eager", dynamic=False)
    def model(x):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.cos()

    model(torch.ones(2))
    evidence, before = dynamo_internals.evidence(), dynamo_internals.compilations()
    assert (evidence["graphs"], evidence["graph_breaks"], evidence["recompiles"]) == (2, 1, 0)
    assert "graph_break" in dynamo_internals.first_capture_failure()
    model(torch.ones(3))
    assert dynamo_internals.recompiles() == 2
    assert dynamo_internals.compilations() > before + 2  # frames as well as graphs
    assert "size mismatch" in dynamo_internals.last_failed_guard()


@pytest.mark.parametrize("silenced", [False, True])
def test_the_recompile_limit_is_noticed(fresh_dynamo, monkeypatch, silenced):
    logger = logging.getLogger("torch._dynamo.convert_frame")
    monkeypatch.setattr(logger, "filters", [])
    monkeypatch.setattr(logger, "disabled", silenced)
    watch = dynamo_internals.RecompileLimitWatch()
    watch.attach()
    torch._logging.set_logs()  # resets torch's logging, as a user's fuser might
    model = torch.compile(lambda x: x.sin(), backend="eager", dynamic=False)
    with torch._dynamo.config.patch(recompile_limit=1):
        model(torch.ones(2))
        assert watch.reason is None
        model(torch.ones(3))
    assert "hit its recompile limit" in watch.reason
    assert ("recompile_limit = 1) because of" in watch.reason) == (not silenced)


def test_a_backends_failure_is_unwrapped_or_seen_to_be_suppressed(fresh_dynamo):
    cause = KeyError("from the backend")

    def backend(graph, inputs):
        raise cause

    with pytest.raises(RuntimeError) as raised:
        torch.compile(lambda x: x.sin(), backend=backend)(torch.ones(2))
    assert dynamo_internals.is_backend_failure(raised.value)
    assert dynamo_internals.wrapped_exception(raised.value) is cause
    torch._dynamo.utils.counters.clear()
    with torch._dynamo.config.patch(suppress_errors=True):
        torch.compile(lambda x: x.tan(), backend="eager")(torch.ones(2))
        assert not dynamo_internals.suppressed_an_error()
        torch.compile(lambda x: x.cos(), backend=backend)(torch.ones(2))
        assert dynamo_internals.suppressed_an_error()


def test_the_patch_of_dynamo_reports_the_dimensions_that_became_constants(fresh_dynamo, restore):
    restore(dynamo_internals._COMPILE_GRAPH)
    batch = torch.ones(3, 5)
    constant = dynamo_internals.watch_specialised_dims({"input": batch})
    torch.compile(torch.nn.Linear(5, 2), backend="eager", dynamic=True)(batch)
    assert constant == {"input": [1]}


def test_export_reports_the_dimensions_that_became_constants(fresh_dynamo):
    batch = torch.ones(3, 5)
    program = export_internals.export(torch.nn.Linear(5, 2), (batch,), [[0, 1]])
    assert "s[0][1] == 5" in export_internals.shape_conditions(program, [[0, 1]])


def test_the_patch_of_inductor_moves_and_times_its_header_builds(restore, monkeypatch, tmp_path):
    codecache = lookup("torch._inductor.codecache")
    build_header = codecache._precompile_header
    restore(*(name for name in NAMES if "codecache:_" in name))
    monkeypatch.setattr(inductor_setup, "_header_builds_s", [])
    codecache._precompile_header = functools.wraps(build_header)(lambda header: f"{header}.gch")
    monkeypatch.setattr(inductor_setup, "_patches", {"torch._inductor.cpu_vec_isa": None})
    inductor_setup.keep_results(str(tmp_path))
    assert codecache._precompile_header("prefix.h") == "prefix.h.gch"
    assert inductor_setup.header_seconds() > 0
    assert Path(codecache._HEADER_DIR).is_relative_to(tmp_path)
    assert Path(codecache._HEADER_LOCK_DIR).is_relative_to(tmp_path)
    # The patch works only while inductor looks these up as globals of that module.
    assert {"_HEADER_DIR", "_HEADER_LOCK_DIR"} <= set(
        inspect.unwrap(build_header).__code__.co_names
    )
    assert "_precompile_header" in codecache.CppCodeCache.load_async.__code__.co_names


def test_generated_sources_are_found_in_inductors_cache():
    _, path = lookup("torch._inductor.codecache").write("int main() {}", "cpp")
    assert Path(path).is_relative_to(os.environ[INDUCTOR_CACHE_VARIABLE])
    assert inductor_internals.generated_sources() == [Path(path)]


def test_inductor_lists_its_options_and_modes():
    assert "freezing" in inductor_internals.option_names()
    assert inductor_internals.options_of_mode("max-autotune")["max_autotune"] is True


def test_every_torchscript_function_exists():
    settings = {**torchscript_internals._FLAGS, **torchscript_internals._NNC_OPTIONS}
    names = {name for setting in settings.values() for name in setting if name}
    names |= set(re.findall(r"\b_C\.([\w.]+)\(", inspect.getsource(torchscript_internals)))
    assert {"_llvm_enabled", "_te.TensorExprKernel", "_jit_set_profiling_mode"} <= names
    assert all(callable(lookup(f"torch._C:{name}")) for name in names)


def test_the_catalogue_and_torchscript_agree_on_the_options_of_te():
    only_te = FUSERS["te"].options.keys() - FUSERS["jit"].options.keys()
    assert only_te == torchscript_internals._NNC_OPTIONS.keys()
