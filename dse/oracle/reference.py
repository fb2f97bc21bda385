"""Runs a model on LiteRT's reference kernels. Only the oracle's child process imports this."""

from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Importing them registers their stand-ins.
from dse.oracle import (  # noqa: F401
    arithmetic,
    int16,
    plain_numbers,
    ports,
    recurrent,
    rewrite,
    signal,
    variables,
)
from dse.oracle.excerpt import excerpt
from dse.oracle.litert import interpreter_of
from dse.oracle.process import Inputs, Kept
from dse.oracle.stand_ins import Tensors, stand_in
from dse.tflite.writer import Writer


class Session:
    """One model, ready for many inferences."""

    def __init__(self, model: bytes) -> None:
        if model[4:8] != b"TFL3":
            raise ValueError("it is not a TFLite file.")
        self._model = model
        self._inputs, self._outputs = ports.boundary(ports.opened(model))
        self._programs: dict[frozenset[int], _Program] = {}

    def run(
        self, inputs: Inputs, kept: Kept | None = None
    ) -> tuple[Tensors, tuple[int, ...], Kept]:
        if not isinstance(inputs, Mapping):
            if len(inputs) != len(self._inputs):
                raise ValueError(f"it has {len(self._inputs)} inputs, but got {len(inputs)}.")
            inputs = dict(zip(self._inputs, inputs, strict=True))
        given = frozenset(inputs)
        if given not in self._programs:
            self._programs[given] = _Program(self._model, given)
        tensors, kept = self._programs[given].run(inputs, kept)
        if missing := [index for index in self._outputs if index not in tensors]:
            raise ValueError(f"output tensors {missing} do not follow from the inputs given.")
        return tensors, tuple(self._outputs), kept


class _Program:
    """The part of a model that follows from some given tensors."""

    def __init__(self, model: bytes, given: frozenset[int]) -> None:
        file = self._file = ports.opened(model)
        self._variables = variables.take_out(file)
        known = {*given, *self._variables.read.values()}
        self._visible = [*known, *rewrite.keep_computable(file, known)]
        self._owned = {
            index: first
            for operator in file.graph.operators
            for family in (recurrent, signal)
            for index, first in family.states_of(file, operator).items()
        }
        self._first: dict[int | str, NDArray[Any]] = dict(self._owned.items())
        for number in self._variables.initialisers:
            self._first |= Session(variables.subgraph_alone(model, number)).run([])[2]
        self._steps: list[Callable[[Tensors], Tensors]] = []
        operators = [
            (
                each,
                recurrent.stand_in(file, each)
                or signal.stand_in(file, each)
                or stand_in(file, each),
            )
            for each in file.graph.operators
        ]
        for on_litert, group in groupby(operators, lambda pair: pair[1] is None):
            run = list(group)
            if on_litert:
                self._steps.append(_Segment(file, [operator for operator, _ in run], given))
            else:
                self._steps += [step for _, step in run if step]

    def run(self, inputs: Mapping[int, NDArray[Any]], kept: Kept | None) -> tuple[Tensors, Kept]:
        before = kept or self._first
        if unset := self._variables.read.keys() - before.keys():
            raise ValueError(f"it reads the variable {min(unset)} before it has a value.")
        inputs = {**inputs, **{index: before[name] for name, index in self._variables.read.items()}}
        tensors = {index: self._checked(index, values) for index, values in inputs.items()}
        tensors |= {index: before[index] for index in self._owned}
        for step in self._steps:
            tensors |= step(tensors)
        after = dict(before)
        after.update((index, tensors[index]) for index in self._owned)
        for name, index in self._variables.latest.items():
            after[name] = (
                tensors[index] if index in tensors else rewrite.values_of(self._file, index)
            )
        return {i: _with_one_nan(tensors[i]) for i in (*self._visible, *self._owned)}, after

    def _checked(self, index: int, values: NDArray[Any]) -> NDArray[Any]:
        tensor = self._file.graph.tensors[index]
        shape, dtype = tuple(rewrite.shape_of(tensor)), rewrite.dtype_of(tensor)
        if values.dtype == dtype and rewrite.leaves_open(tensor, values.shape):
            return values
        if values.dtype != dtype or values.size != np.prod(shape):
            raise ValueError(
                f"its input {(tensor.name or b'').decode(errors='replace')!r} is {dtype} {shape}, "
                f"but got {values.dtype} {values.shape}."
            )
        return values.reshape(shape)


def _with_one_nan(values: NDArray[Any]) -> NDArray[Any]:
    """Cores disagree on the other bits of a NaN."""
    if values.dtype != np.float32:
        return values
    return np.where(np.isnan(values), np.float32("nan"), values)


class _Segment:
    """Successive operators that LiteRT runs."""

    def __init__(self, file: Writer, operators: list[Any], inputs: frozenset[int]) -> None:
        self._written = [int(index) for operator in operators for index in operator.outputs]
        read = {int(index) for operator in operators for index in operator.inputs}
        self._read = sorted(i for i in read - {*self._written} if not rewrite.is_stored(file, i))
        file, moved = excerpt(file, operators)
        self._moved = moved
        int16.mend(file)
        rewrite.fully_connected_as_convolution(file)
        rewrite.mend(file, [moved[index] for index in inputs if index in moved])
        stored = file.graph.tensors
        self._shapes = {i: tuple(rewrite.shape_of(stored[moved[i]])) for i in self._read}
        self._has_variables = any(tensor.isVariable for tensor in stored)
        data = file.finish([moved[i] for i in self._read], [moved[i] for i in self._written])
        self._interpreter = interpreter_of(data, allocated=False)
        self._allocated = False

    def __call__(self, tensors: Tensors) -> Tensors:
        interpreter = self._interpreter
        # A float input that only a SHAPE reads has no values.
        given = tensors.keys() & self._read
        if stale := [index for index in given if tensors[index].shape != self._shapes[index]]:
            for index in stale:
                self._shapes[index] = tensors[index].shape
                interpreter.resize_tensor_input(self._moved[index], tensors[index].shape)
        if stale or not self._allocated:
            interpreter.allocate_tensors()
            self._allocated = True
        for index in given:
            interpreter.set_tensor(self._moved[index], tensors[index])
        if self._has_variables:
            # Only a float layer gets here with a state, and its conversion starts from zero.
            interpreter.reset_all_variables()
        interpreter.invoke()
        self._empty: Tensors = {}
        return {index: self._result(self._moved[index]) for index in self._written}

    def _result(self, index: int) -> NDArray[Any]:
        try:
            return np.asarray(self._interpreter.get_tensor(index))
        except ValueError:
            # LiteRT hands out no empty tensor, such as the rows before a loop's first step.
            if index not in self._empty:
                self._empty = {
                    each["index"]: np.zeros(each["shape"], each["dtype"])
                    for each in self._interpreter.get_tensor_details()
                    if not each["shape"].all()
                }
            if index not in self._empty:
                raise
            return self._empty[index]
