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
    given, given_layout, _ = _flatten((args, kwargs))

    def identity(x):
        leaves, layout, _ = _flatten(x)
        return list(map(id, leaves)), layout

    def step(leaves, changed=None):
        """Flattens the output, with the attributes of the input objects that the call changes."""
        args, kwargs = _unflatten(given_layout, iter(leaves))
        objects = _flatten((args, kwargs))[2]
        before = [identity(x) for x in objects]
        output = model(*args, **kwargs)
        if changed is None:
            changed = [i for i, x in enumerate(objects) if identity(x) != before[i]]
        return *_flatten((output, {{i: vars(objects[i]) for i in changed}}), objects)[:2], changed

    returned, returned_layout, changed = step(given)
    for leaf in given + returned:
        if not isinstance(leaf, (torch.Tensor, *_CONSTANTS)):
            raise TypeError(f"this code cannot pass a {{type(leaf).__name__}} to or from a graph")

    def filled(leaves, tensors):
        tensors = iter(tensors)
        return (next(tensors) if torch.is_tensor(x) else x for x in leaves)

    class Flat(torch.nn.Module):
        def forward(self, *flat):
            leaves = step(list(filled(given, flat)), changed)[0]
            return tuple(x for x, first in zip(leaves, returned) if torch.is_tensor(first))

    def form(leaves):
        return [(x.{size}, x.dtype) if isinstance(x, torch.Tensor) else x for x in leaves]

    flat = Flat().train({training})
    flat.parts = _modules(model)
    for i, x in enumerate(_held(model)):
        if torch.is_tensor(x) and x.requires_grad:  # a trace refuses it as a constant
            flat.register_buffer(f"held{{i}}", x)
    run, expected = convert(flat, tuple(filter(torch.is_tensor, given))), form(given)
    takes_tensors = not kwargs and all(map(torch.is_tensor, args))
    gives_tensor = returned_layout == _flatten((0, {{}}))[1] and torch.is_tensor(returned[0])

    def call(*args, **named):
        leaves, layout, objects = args, given_layout, ()
        if named or not takes_tensors:
            in_order = {{key: named[key] for key in kwargs if key in named}} | named
            leaves, layout, objects = _flatten((args, in_order))
        if form(leaves) != expected or (layout is not given_layout and layout != given_layout):
            example = _unflatten(given_layout, iter(expected))
            raise ValueError(f"the graph needs (args, kwargs) like the example's: {{example}}")
        outputs = run(*(leaves if takes_tensors else filter(torch.is_tensor, leaves)))
        if gives_tensor:
            return outputs[0]
        output, states = _unflatten(returned_layout, filled(returned, outputs), objects)
        for i, attributes in states.items():
            vars(objects[i]).update(attributes)
        return output

    return call
'''

FLATTEN = '''
_CONSTANTS = (int, float, str, type(None), type, enum.Enum, torch.dtype, torch.device)


def _flatten(values, known=()):
    """Returns the leaves in nested values, their layout, and the outermost objects among them.

    It looks inside objects, such as a key-value cache. One in `known` is stored as its index.
    """
    found, spec = pytree.tree_flatten(values)
    leaves, parts, objects = [], [], []
    for x in found:
        if isinstance(x, (torch.Tensor, *_CONSTANTS)) or callable(x) or not hasattr(x, "__dict__"):
            leaves.append(x)
            parts.append(None)
        elif id(x) in map(id, known):
            parts.append(list(map(id, known)).index(id(x)))
        else:
            inside, layout, _ = _flatten(vars(x), known)
            leaves += inside
            parts.append((type(x), layout))
            objects.append(x)
    return leaves, (spec, parts), objects


def _unflatten(layout, leaves, known=()):
    def build(part):
        if not isinstance(part, tuple):
            return next(leaves) if part is None else known[part]
        x = part[0].__new__(part[0])
        vars(x).update(_unflatten(part[1], leaves, known))
        return x

    return pytree.tree_unflatten(list(map(build, layout[1])), layout[0])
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
        graph, path = onnx.load(path), f"{{folder}}/int8.onnx"
        del graph.graph.value_info[:]  # the quantiser transposes weights, and infers them again
        quantize_dynamic(
            graph,
            path,{options}
        )"""
