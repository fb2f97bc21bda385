"""Finds what a PyTorch model changes as it runs, which its export to ONNX would freeze."""

import copy
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dse.convert.network import Shape
from dse.convert.source import fixed_shapes, require
from dse.errors import InputError

torch = require("torch", "torch")
trees = require("torch.utils._pytree", "torch")

# A delay line in a Python list shows in the output only once it has filled.
_PROBED_STEPS = 16
_USE_A_BUFFER = (
    "Keep it in a tensor from self.register_buffer(), update that with copy_(), and export again."
)


class Step:
    """One call of an exported program, as a function that changes none of its arguments.

    It takes the program's tensor inputs and then its variables. It returns the program's outputs,
    the inputs that the program overwrites and does not return, and the variables' next values.
    """

    def __init__(self, program: Any, name: str, shapes: Mapping[str, Shape]) -> None:
        self._program = program
        specs = {spec.arg.name: spec for spec in program.graph_signature.input_specs}
        self._values, self.inputs = _examples(program, name, shapes)
        self._targets = {key: spec.target or key for key, spec in specs.items()}

        before = {key: each for key, each in self._values.items() if torch.is_tensor(each)}
        given = {key: each.clone() for key, each in before.items()}
        versions = {key: each._version for key, each in given.items()}
        results, after = self._call(given)
        changed = [
            key
            for key in given
            if after[key] is not given[key] or given[key]._version > versions[key]
        ]
        self._variables = [key for key in changed if key not in self.inputs]
        self.changes_input = len(changed) > len(self._variables)
        # A model's only input is its data, whatever is left in it.
        self.overwritten = [
            key
            for key in changed
            if key in self.inputs and len(self.inputs) > 1
            if not any(result is after[key] for result in results)
        ]
        self.variables = {self._targets[key]: _carried(before[key]) for key in self._variables}
        """Each variable's first value, by its name in the module."""

    @property
    def examples(self) -> tuple[Any, ...]:
        return *(self._values[key] for key in self.inputs), *self.variables.values()

    def __call__(self, *arguments: Any) -> tuple[Any, ...]:
        given = dict(zip(self.inputs + self._variables, arguments, strict=True))
        for key in self._variables:
            like = self._values[key]
            given[key] = given[key].reshape(like.shape).to(like.dtype)
        results, after = self._call({key: each.clone() for key, each in given.items()})
        overwritten = [after[key] for key in self.overwritten]
        return *results, *overwritten, *(_carried(after[key]) for key in self._variables)

    def export(self) -> Any:
        """Return a program whose ONNX form has this function's inputs and outputs."""
        if not self.variables and not self.changes_input:
            return self._program
        module = type("Step", (torch.nn.Module,), {"forward": lambda _, *given: self(*given)})
        return torch.export.export(module(), self.examples)

    def _call(self, given: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """A program changes its arguments in place or, if decomposed, returns their new values."""
        with torch.no_grad():
            returned = self._program.graph_module(*(self._values | given).values())
        keys = {target: key for key, target in self._targets.items()}
        results, after = [], dict(given)
        for spec, value in zip(self._program.graph_signature.output_specs, returned, strict=True):
            if spec.kind.name.endswith("_MUTATION"):
                after[keys[spec.target]] = value
            elif value is not None:
                results.append(value)
        return results, after


def _carried(variable: Any) -> Any:
    """An input has an axis at least, and is float32 or int32."""
    kept = variable.reshape(variable.shape or (1,))
    return kept.to(torch.float32 if variable.is_floating_point() else torch.int32)


def _examples(
    program: Any, name: str, shapes: Mapping[str, Shape]
) -> tuple[dict[str, Any], list[str]]:
    """Return a value for each argument of the graph, and the names of its tensor inputs."""
    traced = {
        node.name: node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")
    }
    stored, values, declared = {**program.state_dict, **program.constants}, {}, {}
    for spec in program.graph_signature.input_specs:
        key = spec.arg.name
        if spec.target is not None:
            values[key] = trees.tree_map_only(torch.Tensor, torch.detach, stored[spec.target])
        elif torch.is_tensor(traced[key]):
            values[key] = None
            declared[key] = [n if isinstance(n, int) else str(n) for n in traced[key].shape]
        else:
            values[key] = getattr(spec.arg, "value", traced[key])
    for key, shape in fixed_shapes(name, declared, shapes).items():
        values[key] = torch.zeros(shape, dtype=traced[key].dtype)
    return values, list(declared)


def check_program(program: Any, name: str) -> None:
    """Refuse a program that is in training mode, or whose export has lost an update."""
    targets = {spec.arg.name: spec.target for spec in program.graph_signature.input_specs}
    graphs = [each.graph for each in program.graph_module.modules() if hasattr(each, "graph")]
    for node in (node for graph in graphs for node in graph.nodes if node.op == "call_function"):
        operator = str(node.target)
        # This check is all that torch.export records of `tensor.data = ...`.
        if "_has_compatible_shallow_copy_type" in operator and node.args[0].op == "placeholder":
            target = targets.get(node.args[0].name) or node.args[0].name
            raise InputError(
                f"{name} assigns to {target}.data, which torch.export does not record. "
                f"Write {target}.copy_(...) instead, and export again."
            )
        if "batch_norm" in operator or "dropout" in operator:
            _check_mode(node, name)


def _check_mode(node: Any, name: str) -> None:
    names = [argument.name for argument in node.target._schema.arguments]
    values = dict(zip(names, node.args, strict=False)) | dict(node.kwargs)
    if not (values.get("training") or (values.get("train") and values.get("p"))):
        return
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values() if path]
    layer = f"{'BatchNorm' if 'training' in values else 'Dropout'} {(paths or [node.name])[-1]!r}"
    if "training" in values and values.get("running_mean") is None:
        raise InputError(
            f"{layer} of {name} uses each batch's own statistics. "
            "Train it with track_running_stats=True, call eval(), and export it again."
        )
    raise InputError(
        f"{layer} of {name} is in training mode. Call eval(), pass training=self.training to "
        "any function that takes it, and export the model again."
    )


def unrecorded_state(module: Any, arguments: Sequence[Any]) -> list[str]:
    """Return the attributes that carry something from call to call and are not buffers.

    torch.export takes their present values for constants.
    """
    stepped, random = copy.deepcopy(module), torch.Generator().manual_seed(0)

    def noisy(example: Any) -> Any:
        if not example.is_floating_point():
            return example
        return example + torch.rand(example.shape, generator=random).to(example.dtype)

    def call(model: Any, given: Any) -> Any:
        with torch.no_grad():
            return _frozen(model(*trees.tree_map_only(torch.Tensor, torch.clone, given)))

    def step() -> list[str]:
        before = dict(_attributes(stepped))
        call(stepped, trees.tree_map_only(torch.Tensor, noisy, arguments))
        return [key for key, value in _attributes(stepped) if before.get(key) != value]

    if not (changed := step()):
        return []
    for _ in range(_PROBED_STEPS):
        still_changing = step()
    # A count may matter only after any number of steps.
    now = dict(_attributes(stepped))
    if counts := [key for key in still_changing if isinstance(now[key], int)]:
        return counts
    # What is only a cache, or a copy of a result, leaves the outputs as a fresh module's.
    fresh = copy.deepcopy(module)
    for kind in ("named_buffers", "named_parameters"):
        current = dict(getattr(stepped, kind)())
        for key, tensor in getattr(fresh, kind)():
            tensor.data = current[key].detach().clone()
    given = trees.tree_map_only(torch.Tensor, noisy, arguments)
    return [] if call(stepped, given) == call(fresh, given) else changed


def refuse_attributes(name: str, attributes: Sequence[str]) -> InputError:
    return InputError(
        f"{name} changes {', '.join(attributes)} at each call, which torch.export would freeze. "
        f"{_USE_A_BUFFER}"
    )


def _attributes(module: Any) -> Iterator[tuple[str, Any]]:
    """Yield what each submodule holds beside its buffers, parameters and children."""
    inherited = vars(torch.nn.Module()).keys()
    for path, child in module.named_modules():
        prefix = f"{path}." if path else ""
        for key, value in vars(child).items():
            if key not in inherited:
                yield prefix + key, _frozen(value)
        # A buffer that starts as None is no input of the exported program.
        yield from ((prefix + key, each is None) for key, each in child._buffers.items())


def _frozen(value: Any, depth: int = 4) -> Any:
    """Return a snapshot that `==` compares by value."""
    if torch.is_tensor(value):
        value = value.detach().double().numpy()
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, int | str | None):
        return value
    if isinstance(value, float | np.number):
        return repr(value)
    if not depth or callable(value):
        return None
    if isinstance(value, list | tuple | deque):
        return [_frozen(each, depth - 1) for each in value]
    fields = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return {key: _frozen(each, depth - 1) for key, each in fields.items()}
