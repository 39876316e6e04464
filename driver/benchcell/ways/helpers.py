"""The functions that the code of a way may need, as text. Only those that it calls are written."""

MODULES = '''
def _modules(model):
    return torch.nn.ModuleList(x for x in _held(model) if isinstance(x, torch.nn.Module))


def _held(model):
    """Returns the model and, unless it is a module, the objects that it refers to."""
    opaque = (torch.nn.Module, torch.Tensor, torch.optim.Optimizer, type, type(torch))
    found, waiting = {}, [model]
    while waiting:
        item = waiting.pop()
        if id(item) in found:
            continue
        found[id(item)] = item
        if inspect.isfunction(item):
            for cell in item.__closure__ or ():
                with contextlib.suppress(ValueError):  # a variable that has no value yet
                    waiting.append(cell.cell_contents)
            libraries = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
            if item is model or not item.__code__.co_filename.startswith(libraries):
                waiting += map(item.__globals__.get, item.__code__.co_names)
        elif inspect.ismethod(item):
            waiting.append(item.__self__)
        elif isinstance(item, partial):
            waiting += [item.func, item.args, item.keywords]
        elif type(item) in (tuple, list, dict):
            waiting += item.values() if type(item) is dict else item
        elif not isinstance(item, opaque):
            waiting += getattr(item, "__dict__", {}).values()
    return list(found.values())
'''

CAST = '''
def _cast(x):
    """Converts every floating-point tensor in nested values."""
    if isinstance(x, torch.Tensor):
        return x.to(torch.{dtype}) if x.is_floating_point() else x
    if type(x) in (tuple, list):
        return type(x)(map(_cast, x))
    if type(x) is dict:
        return {{key: _cast(value) for key, value in x.items()}}
    if type(x) in pytree.SUPPORTED_NODES or isinstance(x, tuple):
        return pytree.tree_map_only(torch.Tensor, _cast, x)
    # An object such as a key-value cache must stay the caller's, so it is converted in place.
    for part in _held(x) if hasattr(x, "__dict__") and not callable(x) else ():
        if type(part) is list:
            part[:] = [_cast(one) if torch.is_tensor(one) else one for one in part]
        elif not (callable(part) or inspect.ismodule(part)):
            named = part if type(part) is dict else getattr(part, "__dict__", {{}})
            named.update({{key: _cast(one) for key, one in named.items() if torch.is_tensor(one)}})
    return x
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

    def form(leaves):
        return [(x.{size}, x.dtype) if isinstance(x, torch.Tensor) else x for x in leaves]

    flat = Flat().train({training})
    flat.parts = _modules(model)
    for i, x in enumerate(_held(model)):
        if torch.is_tensor(x) and x.requires_grad:  # a trace refuses it as a constant
            flat.register_buffer(f"held{{i}}", x)
    run, expected = convert(flat, tensors((args, kwargs))), form(given)
    takes_tensors = not kwargs and all(map(torch.is_tensor, args))
    gives_tensor = torch.is_tensor(first)

    def call(*args, **named):
        leaves, spec = args, given_spec
        if named or not takes_tensors:
            in_order = {{key: named[key] for key in kwargs if key in named}} | named
            leaves, spec = pytree.tree_flatten((args, in_order))
        if form(leaves) != expected or (spec is not given_spec and spec != given_spec):
            example = pytree.tree_unflatten(expected, given_spec)
            raise ValueError(f"the graph needs (args, kwargs) like the example's: {{example}}")
        outputs = run(*(leaves if takes_tensors else filter(torch.is_tensor, leaves)))
        return outputs[0] if gives_tensor else filled(returned, returned_spec, outputs)

    return call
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
