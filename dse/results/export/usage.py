"""How a library is called and tested, as plain data that outlives the generator that made it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Self

import codegen
from codegen.emit.rendering import comment
from codegen.emit.selftest import selftest_input_count
from codegen.graph import Array, Tensor
from dse import oracle
from dse.stepping import Feeding, Stepper, describe_steps


@dataclass(frozen=True)
class Port:
    """One input or output of a library."""

    name: str
    dtype: str
    c_type: str
    shape: tuple[int, ...]
    size: int
    scale: float
    zero_point: int
    has_tail: bool  # float operators follow it, which the application runs
    spec: dict[str, Any]  # as `config.yaml` holds it, with the header's name and shape

    @classmethod
    def of(cls, tensor: Tensor) -> Self:
        return cls(
            name=tensor.name,
            dtype=str(tensor.dtype),
            c_type=tensor.dtype.c_name,
            shape=tensor.shape,
            size=tensor.size,
            scale=tensor.scale,
            zero_point=tensor.zero_point,
            has_tail=bool(tensor.tail),
            spec=replace(
                tensor.spec, name=comment(tensor.name), shape=tensor.shape or (1,)
            ).to_dict(),
        )


@dataclass(frozen=True)
class Usage:
    """What the README, the example and `config.yaml` say of the C interface.

    Runs store it, so a new field needs a default that is right for the C of earlier releases.
    """

    entry: str
    buffer_arguments: str
    row_bytes: int
    state_bytes: int
    test_steps: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    float_operators: tuple[int, ...]
    about_steps: tuple[str, ...]
    selftest_inputs: int

    @classmethod
    def of(cls, plan: codegen.Plan) -> Self:
        return cls(
            entry=plan.interface.entry,
            buffer_arguments=plan.interface.buffer_arguments,
            row_bytes=plan.interface.row_bytes,
            state_bytes=plan.interface.state_bytes,
            test_steps=plan.interface.test_steps,
            inputs=tuple(map(Port.of, plan.inputs)),
            outputs=tuple(map(Port.of, plan.outputs)),
            float_operators=tuple(plan.graph.float_operators),
            about_steps=tuple(describe_steps(plan)),
            selftest_inputs=selftest_input_count(plan),
        )


class SelfTests:
    """Writes self-tests for builds of one model, and runs the reference runtime once for all."""

    def __init__(self, model: bytes, feeding: Feeding) -> None:
        self._step = Stepper(model, feeding)
        self._evaluations: list[oracle.Evaluation] = []

    def files(
        self, plan: codegen.Plan, name: str = "model", *, outputs_only: bool = False
    ) -> dict[str, str]:
        """No file if the reference runtime cannot run the model: the library is still of use."""
        numbers = count()

        def reference(inputs: list[Array]) -> tuple[Mapping[int, Array], Sequence[Array]]:
            if (number := next(numbers)) == len(self._evaluations):
                self._evaluations.append(self._step(inputs))
            return self._evaluations[number].tensors, self._evaluations[number].outputs

        try:
            return codegen.generate_selftest(plan, reference, name, outputs_only=outputs_only)
        except oracle.OracleError:
            return {}
