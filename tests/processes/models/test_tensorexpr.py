"""The tensorexpr microbenchmarks, in real children."""


def test_they_run_forward_and_backward_and_dynamic_ones_compile_once(project):
    flags = ["--fusers", "eager,jit,aot_eager", "--quick", "--out", "out", "--dump-code"]
    result = project.call("run", "tensorexpr", "-k", "dynamic_lstm|:batchnorm|split_rand", *flags)
    statuses = [record["status"] for record in result.records]
    assert (statuses.count("ok"), statuses[3:6]) == (15, ["skipped"] * 3)
    compiled = result["tensorexpr:dynamic_lstm/-/aot_eager/mode=backward"]
    assert (compiled["evidence"]["graphs"], compiled["evidence"]["recompiles"]) == (1, 0)
    assert compiled["processes"][0]["calls_per_sample"] % 8 == 0
    assert "GB/s" in result.stdout or "MB/s" in result.stdout
    dumped = "".join(path.read_text() for path in result.out.glob("code/*lstm*/*"))
    assert "aten::sigmoid" in dumped
    assert "torch.ops.aten.sigmoid" in dumped
