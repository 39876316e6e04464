"""The tensorexpr microbenchmarks, in real children."""

RUN = ["run", "tensorexpr", "--quick", "--out", "out"]


def test_they_run_forward_and_backward_except_where_there_is_no_gradient(project):
    result = project.call(*RUN, "--fusers", "eager,jit", "-k", ":batchnorm|split_rand")
    not_ok = [(r["id"], r["status"]) for r in result.records if r["status"] != "ok"]
    assert len(result.records) == 8
    assert not_ok == [
        (f"tensorexpr:element_split_rand_like/-/{fuser}/mode=backward", "skipped")
        for fuser in ("eager", "jit")
    ]
    assert "B/s" in result.stdout


def test_a_dynamic_one_compiles_once_and_its_code_can_be_dumped(project):
    flags = ["--fusers", "jit,aot_eager", "--modes", "backward", "--dump-code"]
    result = project.call(*RUN, *flags, "-k", "dynamic_lstm")
    compiled = result["tensorexpr:dynamic_lstm/-/aot_eager/mode=backward"]
    assert compiled["status"] == "ok"
    assert (compiled["evidence"]["graphs"], compiled["evidence"]["recompiles"]) == (1, 0)
    # It has eight sizes of input, and a sample must hold each of them equally often.
    assert compiled["processes"][0]["calls_per_sample"] % 8 == 0
    dumped = "".join(path.read_text() for path in result.out.glob("code/*lstm*/*"))
    assert "aten::sigmoid" in dumped
    assert "torch.ops.aten.sigmoid" in dumped
