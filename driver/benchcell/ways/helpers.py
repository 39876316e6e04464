"""The functions that the code of a way may need, as text. Only those that it calls are written."""

MODULES = '''
def _modules(model):
    """Returns the model if it is a module, or else the modules that the function refers to."""
    held = [getattr(model, "__self__", model)]
    if inspect.isfunction(model):
        names = inspect.getclosurevars(model)
        held = [*names.nonlocals.values(), *names.globals.values()]
    return torch.nn.ModuleList(x for x in held if isinstance(x, torch.nn.Module))
'''

CAST = '''
def _cast(values):
    """Converts every floating-point tensor in nested values."""
    return pytree.tree_map_only(
        torch.Tensor, lambda x: x.to(torch.{dtype}) if x.is_floating_point() else x, values
    )
'''

ON_TENSORS = '''
def _on_tensors(model, inputs, convert):
    """Calls convert(module, tensors) on a form of the model that takes and returns only tensors."""
    if isinstance(inputs, Mapping):
        args, kwargs = (), dict(inputs)
    else:
        args, kwargs = tuple(inputs) if type(inputs) in (tuple, list) else (inputs,), {{}}
    given, given_spec = pytree.tree_flatten((args, kwargs))
    first = model(*args, **kwargs)
    returned, returned_spec = pytree.tree_flatten(first)
    for leaf in given + returned:
        if not isinstance(leaf, (torch.Tensor, int, float, str, type(None))):
            raise TypeError(f"this code cannot pass a {{type(leaf).__name__}} to or from a graph")

    def tensors(values):
        return tuple(x for x in pytree.tree_flatten(values)[0] if torch.is_tensor(x))

    def filled(leaves, spec, new):
        new = iter(new)
        return pytree.tree_unflatten([next(new) if torch.is_tensor(x) else x for x in leaves], spec)

    class Flat(torch.nn.Module):
        def forward(self, *flat):
            args, kwargs = filled(given, given_spec, flat)
            return tensors(model(*args, **kwargs))

    flat = Flat().train({training})
    flat.parts = _modules(model)
    run = convert(flat, tensors((args, kwargs)))
    if torch.is_tensor(first) and not kwargs and all(map(torch.is_tensor, args)):
        return lambda *args: run(*args)[0]
    return lambda *args, **named: filled(
        returned, returned_spec, run(*tensors((args, [named[key] for key in kwargs])))
    )
'''

TRACE = """
def _convert(module, tensors):
    return {traced}
"""

AOTI = """
def _convert(module, tensors):
    program = torch.export.export(module, tensors, strict=False)
    with tempfile.TemporaryDirectory() as folder:
        package = torch._inductor.aoti_compile_and_package(
            program, package_path=f"{{folder}}/model.pt2", inductor_configs={options}
        )
        return torch._inductor.aoti_load_package(package)
"""

ONNX = """
def _convert(module, tensors):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read as the library is imported
    import onnxruntime{imports}

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1"){level}
    names = [f"input{{i}}" for i in range(len(tensors))]
    with tempfile.TemporaryDirectory() as folder:
        path = f"{{folder}}/model.onnx"
        program = torch.export.export(module, tensors, strict=False)
        torch.onnx.export(program, (), path, input_names=names, dynamo=True, verbose=False){int8}
        session = onnxruntime.InferenceSession(path, options, providers=[{provider!r}])
    used = [(node.name, names.index(node.name)) for node in session.get_inputs()]

    def run(*tensors):
        outputs = session.run(None, {{name: tensors[i].numpy(force=True) for name, i in used}})
        return [torch.from_numpy(output){to_device} for output in outputs]

    return run
"""

ONNX_IMPORTS = """
    from onnxruntime.quantization import quantize_dynamic
    import onnx"""

ONNX_QUANTIZE = """
        graph, path = onnx.load(path), f"{folder}/int8.onnx"
        del graph.graph.value_info[:]  # the quantiser transposes weights, and infers them again
        quantize_dynamic(
            graph, path, ["MatMul"], per_channel=True, use_external_data_format=True
        )"""
