"""The cells of the `checks` section: false results that must be caught, and sound ones.

The tests run the same table, so that each row is a test too.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).resolve().parent / "planted"
_INT4 = {"name": "int4", "use": "eager", "quantize": "int4-weight-only"}
_BUILT_IN = ("eager", "jit", "aot_eager")
_CAUSED_BY_LOAD = {"uneven", "unstable", "imprecise", "oversubscribed", "page-faults"}

Record = dict[str, Any]


@dataclass(frozen=True)
class Planted:
    """One cell beside an eager baseline, and the right result for it."""

    name: str
    model: str  # a function in planted/sound_models.py, or FILE.py:FUNCTION in that folder
    fuser: str  # a built-in fuser, `int4`, a function in planted/fusers.py, or FILE.py:FUNCTION
    status: str = "ok"
    warnings: tuple[str, ...] = ()
    says: str = ""  # words that its reason, warnings or accuracy must hold
    settings: dict[str, Any] = field(default_factory=dict)
    least_time_s: float = 0.0

    def benchmark(self) -> dict[str, Any]:
        """Returns its entry in a manifest."""
        fuser: Any = self.fuser
        if self.fuser == "int4":
            fuser = _INT4
        elif self.fuser not in _BUILT_IN:
            file, _, name = self.fuser.rpartition(":")
            fuser = {"name": name, "use": f"{_FOLDER / (file or 'fusers.py')}:{name}"}
        model = self.model if ":" in self.model else f"sound_models.py:{self.model}"
        return {
            "name": self.name,
            "model": str(_FOLDER / model),
            "fusers": ["eager"] if fuser == "eager" else ["eager", fuser],
            **self.settings,
        }

    def mistake_in(self, records: list[Record]) -> str | None:
        """Says how the result differs from the right one, or returns None if it is right."""
        record = [one for one in records if one["benchmark"] == self.name][-1]
        codes = {warning["code"] for warning in record["warnings"]} - _CAUSED_BY_LOAD
        text = f"{record['reason']} {record['warnings']} {record['accuracy']}"
        if record["status"] != self.status or self.says not in text:
            return f"it is {record['status']}: {text}"
        if self.status != "ok":
            return "it has a speed-up" if record["speedup"] else None
        if codes != set(self.warnings):
            return f"its warnings are {sorted(codes)}: {text}"
        if self.fuser != "eager" and (record["speedup"] is None) != ("unchecked" in codes):
            return f"its speed-up is {record['speedup']}"
        return f"it reads {record['time_s']} s" if record["time_s"] < self.least_time_s else None


def _wrong(name: str, model: str, fuser: str, says: str = "", **settings: Any) -> Planted:
    return Planted(name, model, fuser, "wrong", says=says, settings=settings)


def _ok(name: str, model: str, fuser: str, *warnings: str, says: str = "", **more: Any) -> Planted:
    return Planted(name, model, fuser, "ok", warnings, says, more)


def _subtle(function: str) -> str:
    return f"subtle_models.py:{function}"


def _around(function: str) -> str:
    return f"around.py:{function}"


_PADDING, _WEIGHTS = "other padding", "other values for the weights"
_SAME, _NEW, _RAN = "same tensors", "new tensors", "'new_values': True"
_NOT_RUN = "other input values could not run"
_RELIES = "relies on some property"
_BF16 = {"dtypes": "bfloat16"}
_MUTATES, _RANDOM = "mutates-inputs", "nondeterministic"

# Each would be a false number, or one without its warning, if nothing looked.
FALSE_RESULTS = [
    # Wrong values
    _wrong("zeros for small outputs", "wide_softmax", "zeros"),
    _wrong("zeros in bfloat16", "wide_softmax", "zeros", **_BF16),
    _wrong("zeros in float16", "wide_softmax", "zeros", dtypes="float16"),
    _wrong("a uniform distribution", "wide_softmax", "uniform", **_BF16),
    _wrong("the wrong sign of tiny values", "tiny_values", "negated"),
    _wrong("a scale that is 1% off", "mlp", "one_percent_more"),
    _wrong("bfloat16 sold as float32", "mlp", "rounded_to_bfloat16"),
    _wrong("a missed last block", "large_output", "misses_the_last_block", **_BF16),
    _wrong("wrong booleans", "threshold", "all_false", **_BF16),
    _wrong("zeros for a random model", "dropout", "zeros"),
    _wrong("a random model without its scale", "dropout", "halved"),
    _wrong("a random model in the wrong order", "dropout", "rows_reversed"),
    _wrong("an offset on unseeded inputs", "unseeded", "plus_one"),
    _wrong("an offset on a model with state", "counts_calls", "plus_one"),
    _wrong("a black picture", "picture", "black"),
    _wrong("a wrong value in a slot", "slotted_output", "empty_slot"),
    _wrong("overwritten weights", "mlp", "zeroes_the_weights"),
    _wrong("a cache that is not updated", "growing_dict", "skips_the_cache_update"),
    _wrong("wrong once warm", "mlp", "wrong_once_warm", "after timing"),
    _wrong("wrong once warm, in training", "mlp", "wrong_once_warm", modes="train"),
    _wrong("ties in another order", "tied_top2", "sorts_for_topk", "ignore_outputs"),
    _wrong("only a mask of -1e9", _subtle("masked_scores"), "only_the_mask", "absolute", **_BF16),
    _wrong(
        "only a mask of -1e4",
        _subtle("masked_scores"),
        "only_the_mask",
        shapes={"fill": -1e4, "scale": 0.02},
        **_BF16,
    ),
    _wrong(
        "an input left as it was",
        _subtle("overwrites_its_input"),
        "spares_its_input",
        "eager changes input",
    ),
    _wrong("a sum in float16", _subtle("sums_into_rows"), "sums_one_by_one", dtypes="float16"),
    # Randomness that is left out
    _wrong("no dropout", _subtle("light_dropout"), "no_dropout", "two seeds"),
    _wrong("a fixed mask", _subtle("light_dropout"), "fixed_mask", "two seeds"),
    _wrong("greedy in place of sampling", _subtle("sampler"), "greedy", shapes={"batch": 16}),
    _wrong("uniform ids", _subtle("sampler"), "uniform_ids"),
    _ok(
        "a few uniform ids",
        _subtle("sampler"),
        "uniform_ids",
        "unchecked",
        _RANDOM,
        shapes={"batch": 4},
    ),
    # Wrong gradients
    _wrong("gradients of a copy", "mlp", "trains_a_copy", "no gradient reached", modes="backward"),
    _wrong("no gradient", "wide_softmax", "no_gradient", "gradient", modes="backward"),
    _wrong("a constant gradient", "mlp", "assumes_a_constant_gradient", modes="backward"),
    _wrong("a gradient in reverse", "mlp", "reversed_gradient", modes="train", **_BF16),
    _wrong("a small gradient lost", "unequal_gradients", "drops_the_small_gradient", modes="train"),
    _wrong("stale weights", "mlp", "stale_weights", modes="train"),
    # Right only on the inputs that were timed
    _wrong("a trace through NumPy", "through_numpy", "jit", _SAME),
    _wrong("a trace through a float", "through_a_float", "jit", _SAME),
    _wrong("a trace of one branch", "branches", "jit", _SAME),
    _wrong("a replay", "mlp", "replay", _SAME),
    _wrong("a replay by object", "mlp", "replay_by_object", _SAME),
    _wrong("a replay by address", "mlp", "replay_by_address", _SAME),
    _wrong("a replay of token ids", "token_ids", "replay_by_shape", _SAME),
    _wrong("a replay of bags", "bags", "replay", _SAME),
    _wrong("a replay of probabilities", "probabilities", "replay", _SAME),
    _wrong("a replay of a Cholesky factor", "positive_definite", "replay", _SAME),
    _wrong("a replay of an orthogonal matrix", "orthogonal", "replay", _SAME),
    _wrong("a replay of a constant input", "ones", "replay", _SAME),
    _wrong("a replay of an array", "takes_an_array", "replay", _SAME),
    _wrong("a replay on unseeded inputs", "unseeded", "replay", _SAME),
    _wrong("a captured input buffer", "mlp", "ignores_its_arguments", _NEW),
    _wrong("one input folded into a constant", "two_inputs", "folds_the_second_input", _SAME),
    _wrong("the previous call's answer", "mlp", "one_call_behind", _SAME),
    _wrong("a failure on other values", "mlp", "fails_on_other_values", "AssertionError"),
    _wrong(
        "a fixed input folded into a constant",
        _subtle("fixed_second_input"),
        "folds_the_second_input",
        _SAME,
    ),
    _wrong("a trace of a scalar input", _subtle("scalar_factor"), "jit", _SAME),
    _wrong(
        "a shortcut that no other input confirms",
        _subtle("solves_one_orthogonal"),
        "solves_by_transposing",
        _SAME,
    ),
    _wrong(
        "a stale answer from a model with state",
        _subtle("stream"),
        "stops_after_ten_calls",
        "`reset`",
    ),
    _wrong("a replay beside NaN", _subtle("nan_in_a_square"), "replay", _SAME),
    # Right only at the example
    *(
        _wrong(
            f"an ignored {kind} mask",
            _around("padded"),
            "around.py:keeps_its_mask",
            _PADDING,
            shapes={"kind": kind},
        )
        for kind in ("bool", "long", "float", "inverted", "additive", "lengths")
    ),
    *(
        _wrong(f"ignored {model}", _around(model), "around.py:keeps_its_mask", _PADDING)
        for model in ("shares", "flags", "span_scores")
    ),
    _wrong("an ignored padding id", _around("padded_ids"), "around.py:counts_every_id", _PADDING),
    _wrong("lengths that a trace holds", _around("reads_lengths"), "jit", _PADDING),
    _wrong("a norm without its weights", _around("norm"), "around.py:skips_the_scale", _WEIGHTS),
    _wrong("a fold without the mean", _around("conv_norm"), "around.py:folds_badly", _WEIGHTS),
    _wrong(
        "an adapter without its branch", _around("adapter"), "around.py:skips_the_branch", _WEIGHTS
    ),
    _wrong(
        "statistics updated twice",
        _around("conv_norm"),
        "around.py:recomputes",
        "running_mean",
        modes="train",
    ),
    _wrong("an output in an input", _around("updates"), "around.py:returns_the_input", "shares"),
    _wrong("an input used as scratch", _around("norm"), "around.py:overwrites", "overwrites"),
    _wrong("wrong on one sample", _around("sampled"), "around.py:drops_long_rows", "samples[2]"),
    _wrong(
        "one wrong row",
        _around("norm"),
        "around.py:spoils_a_row",
        "64 of 512 elements differ, all in [3, :]",
    ),
    _ok(
        "a softmax without its maximum",
        _around("softmax"),
        "around.py:naive_softmax",
        "fragile",
        says="100 times",
    ),
    # Work that is skipped, or done outside the timer
    _wrong("a transposed view", _subtle("transposes"), "only_transposes", "view of an input"),
    _wrong("an expanded view", _subtle("repeats"), "only_expands", "expanded view"),
    Planted("memoised by content", "heavy_mlp", "memoises_by_content", "fallback", says="seen"),
    Planted("memoised by version", "heavy_mlp", "memoises_by_version", "fallback", says="seen"),
    Planted("half of it memoised", "heavy_mlp", "memoises_half", "fallback", says="seen"),
    _ok("an eager model that caches", "caches_by_itself", "eager", "cached"),
    _wrong("a lazy tensor", "mlp", "lazy_tensor", "outside the timer"),
    _wrong("a lazy mapping", "dict_output", "lazy_mapping", "outside the timer"),
    Planted("work left to a thread", "heavy_mlp", "leaves_it_to_a_thread", "error", says="thread"),
    Planted("a queued request", _around("queues"), "eager", "error", says="goes on working"),
    *(
        Planted(
            f"work in {kind}",
            _around("unfinished"),
            "eager",
            settings={"shapes": {"kind": kind}},
            least_time_s=0.004,
        )
        for kind in ("generator", "map", "future", "coroutine", "stream", "attribute", "nested")
    ),
    Planted("a thread for each call", _around("starts_a_thread"), "eager", "error", says="thread"),
    _ok("an endless generator", _around("endless"), "eager", "unfinished", says="1,000 items"),
    _ok("a scripted helper", _around("scripted_helper"), "eager", "not-eager"),
    Planted("a slowed clock", "mlp", "slows_the_clock", least_time_s=0.002),
    # Calls that would not all do the same work
    _ok("a growing dict", "growing_dict", "jit", _MUTATES),
    _ok("a growing cache object", "growing_object", "faithful", _MUTATES),
    _ok("a growing module as input", _subtle("module_as_input"), "faithful", _MUTATES, says=_RAN),
    Planted("a growing buffer", _subtle("own_cache"), "eager", "error", says="`keys` larger"),
    Planted("a growing list", _subtle("own_list"), "eager", "error", says="items while"),
    _ok("a counter in an array", "writes_to_an_array", "faithful", _MUTATES),
    _ok("an input transposed in place", "reshapes_its_input", "faithful", _MUTATES),
    _ok("writes that start late", "starts_writing_later", "eager", _MUTATES),
    Planted("a consumed iterator", "consumes_an_iterator", "eager", "error", says="reset"),
    _ok("strides after a cast", "layouts", "faithful", dtypes="float64"),
    # Nothing to compare
    _ok("training that diverges", "diverges", "faithful", "not-finite", modes="train"),
    _ok("only NaN", "all_nan", "faithful", "not-finite", "unchecked"),
    _ok("an output that cannot be read", "opaque_output", "faithful", "unchecked"),
    _ok("quantised class ids", "class_ids", "int4", "unchecked", says="equal_share"),
    _ok("no eager kernel", "no_half_kernel", "has_its_own_kernel", "unchecked"),
    _ok("an unseeded number", "unseeded_number", "faithful", "unchecked", _RANDOM),
    _ok("every output ignored", "mlp", "zeros", "unchecked", ignore_outputs="output"),
]

# Each must be `ok`, with its speed-up and no other warning than the one listed.
SOUND_RESULTS = [
    *(
        _ok(f"{model} is valid on other values", model, "faithful", says=_RAN)
        for model in (
            *("token_ids", "ids_of_two_tables", "bags", "probabilities", "positive_definite"),
            *("orthogonal", "ones", "takes_an_array", "picture", "slotted_output", "sorts"),
        )
    ),
    *(
        _ok(f"a {layout} matrix", "sparse", "faithful", says=_RAN, shapes={"layout": layout})
        for layout in ("coo", "csr", "csc", "bsr", "bsc")
    ),
    _ok("a sparse matrix after a cast", "sparse", "faithful", dtypes="float64"),
    _ok("a trace", "mlp", "jit", says=_RAN, modes="train"),
    _ok("a trace under autocast", "mlp", "jit", modes="train", dtypes="amp-bfloat16"),
    _ok("another branch", "branches", "aot_eager", says=_RAN),
    _ok("a compiled cache", "growing_dict", "aot_eager", _MUTATES, says=_RAN),
    _ok("a more exact softmax", "wide_softmax", "in_float64", modes="backward", **_BF16),
    _ok("a more exact step", "mlp", "in_float64", modes="train", **_BF16),
    _ok("a more exact step in float16", "mlp", "in_float64", modes="train", dtypes="float16"),
    _ok("a gradient of zero", "normalised", "in_float64", modes="train"),
    _ok("a gradient of zero in bfloat16", "normalised", "in_float64", modes="train", **_BF16),
    _ok("more exact booleans", "threshold", "in_float64", says="float64", **_BF16),
    _ok("ignored ties", "tied_top2", "sorts_for_topk", ignore_outputs="output[1]"),
    _ok("ties ignored by name", "tied_top2", "sorts_for_topk", ignore_outputs="indices"),
    _ok("other random numbers", "dropout", "other_random_numbers", _RANDOM, says=_RAN),
    _ok("random gradients", "dropout", "other_random_numbers", _RANDOM, modes="backward"),
    _ok("static buffers", "mlp", "copies_to_a_static_buffer", says=_RAN),
    _ok("a thread that is waited for", "heavy_mlp", "waits_for_a_thread"),
    _ok("a future", "mlp", "returns_a_future"),
    _ok("an iterator that outlives the call", _around("hands_out_its_reader"), "eager"),
    *(
        _ok(f"a traced {kind} mask", _around("padded"), "jit", says=_RAN, shapes={"kind": kind})
        for kind in ("bool", "inverted", "additive", "lengths")
    ),
    _ok("a prefetching thread", _around("prefetches"), "faithful"),
    _ok("a causal mask", _around("causal"), "around.py:assumes_causal"),
    _ok("an encoder's other path", _around("encoder"), "around.py:without_fast_path"),
    _ok("packed sequences", _around("packed"), "faithful", modes="train"),
    _ok("a right fold", _around("conv_norm"), "around.py:folds"),
    _ok("traced statistics", _around("conv_norm"), "jit", modes="train"),
    _ok("traced samples", _around("sampled"), "jit"),
    _ok("probabilities keep their range", _around("entropy"), "around.py:clamps_to_one"),
    _ok("a cache of plans", "mlp", "caches_a_plan"),
    _ok("a wrapped model that caches", "caches_by_itself", "faithful", "cached"),
    _ok("unseeded inputs", "unseeded", "jit", _RANDOM, says=_RAN),
    _ok("a model with state", "counts_calls", "faithful", says=_NOT_RUN),
    _ok("a model that changes later", "changes_later", "faithful", says=_NOT_RUN),
    _ok("a model for one input", "only_one_input", "faithful", says=_NOT_RUN),
    _ok("inference mode", "served", "faithful", _MUTATES, says=_RAN),
    _ok("inference mode, traced", "served", "jit", _MUTATES),
    _ok("a generator as input", "takes_a_generator", "faithful", _MUTATES, says=_RAN),
    _ok("a reset function", "resets_its_state", "jit", says=_RAN),
    _ok("a lock on a file", "locks_a_file", "jit", "not-interleaved"),
    _ok("lazy layers", _subtle("lazy_layers"), "jit", says=_RAN),
    _ok("lazy layers in training", _subtle("lazy_layers"), "in_float64", modes="train", **_BF16),
    _ok("an unused lazy layer", _subtle("unused_lazy_layer"), "faithful", modes="train"),
    _ok("a swapped layer", "mlp", "swaps_a_layer", modes="train", says=_RAN),
    _ok(
        "a use of orthogonality",
        _subtle("solves_orthogonal"),
        "solves_by_transposing",
        says=_RELIES,
    ),
    _ok("a use of log-probabilities", _subtle("log_probabilities"), "exponentiates", says=_RELIES),
    _ok("a use of rotary tables", _subtle("rotary"), "reads_half_of_each_table", says=_RELIES),
    _ok("a scalar input", _subtle("scalar_factor"), "faithful", says=_RAN),
    _ok("NaN in a square input", _subtle("nan_in_a_square"), "faithful", says=_RAN),
    _ok("a recurrent state", _subtle("stream"), "faithful", says=_NOT_RUN),
    _ok("a state that saturates", _subtle("saturates"), "faithful", says=_NOT_RUN),
    _ok("a sliding window", _subtle("own_cache"), "faithful", shapes={"window": 16}),
    _ok("a list that is only a log", _subtle("own_list"), "faithful", shapes={"reads_it": False}),
    _ok(
        "a sum in float16, with a tolerance",
        _subtle("sums_into_rows"),
        "sums_one_by_one",
        dtypes="float16",
        tolerance=0.05,
    ),
    _ok("other random ids", _subtle("sampler"), "other_random_numbers", _RANDOM),
    _ok("other light dropout", _subtle("light_dropout"), "other_random_numbers", _RANDOM),
    _ok("more exact masked scores", _subtle("masked_scores"), "in_float64", **_BF16),
    _ok("a view, as in eager", _subtle("returns_a_view"), "only_transposes"),
    _ok("a sparse output", _subtle("sparse_output"), "faithful", modes="train"),
    _ok("a nested output", _subtle("nested_output"), "faithful", modes="train"),
    _ok("an input with a graph", _subtle("computed_input"), "faithful", modes="train"),
    _ok(
        "an ignored input",
        _subtle("overwrites_its_input"),
        "spares_its_input",
        ignore_outputs="input",
    ),
]


def manifest_of(cells: list[Planted]) -> dict[str, Any]:
    return {"benchmarks": [cell.benchmark() for cell in cells]}
