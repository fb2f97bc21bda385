"""A PyTorch module or torch.export program to a Network, by way of PyTorch's ONNX exporter."""

import contextlib
import copy
import io
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dse.convert.network import Array, Shape
from dse.convert.source import Source, first_line, require
from dse.convert.states import Overwritten
from dse.convert.variables import with_variables
from dse.errors import InputError


def load_pt2(path: Path, shapes: Mapping[str, Shape], outputs: Sequence[str]) -> Source:
    torch = require("torch", "torch")
    with _quietly(f"PyTorch {torch.__version__} cannot load {path}"), path.open("rb") as file:
        program = torch.export.load(file)
    return _import_program(program, str(path), shapes, outputs)


def load_module(
    module: Any, examples: Any, shapes: Mapping[str, Shape], outputs: Sequence[str]
) -> Source:
    torch, name = require("torch", "torch"), type(module).__name__
    if isinstance(module, torch.export.ExportedProgram):
        return _import_program(module, name, shapes, outputs)
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"A {name} is no model. Give a path, a keras.Model or an nn.Module.")
    if examples is None:
        raise InputError(f"To convert {name}, give example_inputs: the arguments of one call.")
    arguments = examples if isinstance(examples, tuple | list) else [examples]
    arguments = [torch.as_tensor(a).cpu() if hasattr(a, "shape") else a for a in arguments]
    from dse.convert.torch_state import refuse_attributes, unrecorded_state

    with _quietly(f"torch.export cannot trace {name}"):
        module = copy.deepcopy(module).cpu().eval()
        if attributes := unrecorded_state(module, arguments):
            raise refuse_attributes(name, attributes)
        program = torch.export.export(module, tuple(arguments))
    return _import_program(program, name, shapes, outputs)


def _import_program(
    program: Any, name: str, shapes: Mapping[str, Shape], outputs: Sequence[str]
) -> Source:
    torch, trees = require("torch", "torch"), require("torch.utils._pytree", "torch")
    require("onnxscript", "torch")
    from dse.convert.from_onnx import import_onnx
    from dse.convert.torch_state import Step, check_program

    check_program(program, name)
    with _quietly(f"PyTorch cannot run {name}"):
        step = Step(program, name, shapes)
    overwritten = [f"{key}_next" for key in step.overwritten]
    returned = _output_names(program, trees) + overwritten
    reads = [f"self.{key}" if key in step.inputs + returned else key for key in step.variables]
    states = {read: f"{read}/next" for read in reads}
    input_names, output_names = step.inputs + reads, returned + list(states.values())
    with _quietly(f"PyTorch cannot export {name} to ONNX"):
        model = torch.onnx.export(step.export(), verbose=False).model_proto
        _name_ports(model.graph, input_names, output_names)

    source = import_onnx(model, name, shapes, outputs or returned, states)
    ports = [Overwritten(**vars(p)) if p.name in overwritten else p for p in source.outputs]
    firsts = [each.numpy() for each in step.variables.values()]
    source = replace(source, outputs=tuple(ports))
    source = with_variables(source, dict(zip(states.items(), firsts, strict=True)))
    if any(port.name not in output_names for port in source.outputs):
        return source  # PyTorch cannot stop at an inner tensor; its ONNX export can.

    def run(samples: Sequence[Sequence[Array]]) -> list[list[Array]]:
        results = []
        for sample in samples:
            given = {port.name: values for port, values in zip(source.inputs, sample, strict=True)}
            arguments = [
                torch.tensor(given[key], dtype=example.dtype) if key in given else example
                for key, example in zip(input_names, step.examples, strict=True)
            ]
            with _quietly(f"PyTorch cannot run {name}"):
                named = dict(zip(output_names, step(*arguments), strict=True))
            results.append([np.array(named[port.name].numpy()) for port in source.outputs])
        return results

    return replace(source, framework="PyTorch", run=run)


def _name_ports(graph: Any, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    """PyTorch's own `output_names` can give an output the name that an inner tensor has too."""
    from onnx import helper

    from dse.convert.from_onnx.expansions import rename_values

    names = {name: f"{name}/inner" for name in (*inputs, *outputs)}
    names |= {value.name: name for value, name in zip(graph.input, inputs, strict=True)}
    rename_values(graph, names)
    for value, name in zip(graph.output, outputs, strict=True):
        graph.node.append(helper.make_node("Identity", [value.name], [name]))
        value.name = name


def _output_names(program: Any, trees: Any) -> list[str]:
    """The keys of a returned dict or named tuple; else the program's own names."""
    own = [str(name) for name in program.graph_signature.user_outputs]
    returned = trees.tree_unflatten(own, program.call_spec.out_spec)
    fields = returned._asdict() if hasattr(returned, "_asdict") else returned
    if isinstance(fields, Mapping) and list(fields.values()) == own:
        own = [str(key) for key in fields]
    results = program.graph_signature.user_outputs
    own = [name for name, result in zip(own, results, strict=True) if result is not None]
    taken = list(program.graph_signature.user_inputs)
    for index, name in enumerate(own):
        own[index] = f"{name}_{index}" if name in taken else name
        taken.append(own[index])
    return own


@contextlib.contextmanager
def _quietly(failure: str) -> Iterator[None]:
    """PyTorch prints warnings meant for its own developers, and raises anything."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    except InputError:
        raise
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise InputError(f"{failure}: {first_line(cause)}.") from error
    finally:
        logging.disable(before)
