"""The self-test: made-up inputs, and the checksum of every tensor that they must give.

Outputs alone would prove little, since a classifier's two bytes survive most wrong weights.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from codegen.checksum import MIXERS
from codegen.emit.rendering import render
from codegen.emit.site import sites_of
from codegen.graph import Array, Tensor
from codegen.schedule.plan import Plan

Reference = Callable[[list[Array]], tuple[Mapping[int, Array], Sequence[Array]]]
"""From the source file's inputs to all its tensors by index, and its outputs."""

# A small model uses each weight only once an input, and so needs more inputs.
_FEWEST_INPUTS, _MOST_INPUTS, _MAC_BUDGET = 4, 32, 100_000_000


def generate_selftest(plan: Plan, reference: Reference, name: str = "model") -> dict[str, str]:
    """One more file for the library. It includes the schedule a second time."""
    count = selftest_input_count(plan)
    tensor_sum = output_crc = 0
    for number in range(count):
        tensors, outputs = reference(selftest_inputs(plan, number))
        tensor_sum += sum(each.checksum(tensors[each.tensor]) for each in plan.checked)
        if number == 0:
            output_crc = zlib.crc32(b"".join(output.tobytes() for output in outputs))
    source = render(
        "selftest.c.j2",
        name,
        plan=plan,
        sites=sites_of(plan),
        by_rows=plan.config.input.delivery == "rows",
        mixers=MIXERS,
        count=count,
        tensor_sum=tensor_sum % 2**32,
        output_crc=output_crc,
    )
    return {f"{name}_selftest.c": source}


def selftest_input_count(plan: Plan) -> int:
    macs = sum(layer.macs for layer in plan.layers)
    return min(max(_MAC_BUDGET // max(macs, 1), _FEWEST_INPUTS), _MOST_INPUTS)


def selftest_inputs(plan: Plan, number: int) -> list[Array]:
    """As the source file takes them. `fill_row` in the template makes the same bytes."""
    return [_input(tensor, number + 256 * index) for index, tensor in enumerate(plan.inputs)]


def _input(tensor: Tensor, seed: int) -> Array:
    y, x, byte = np.indices((tensor.rows, tensor.columns, tensor.pixel_bytes), np.uint32)
    block, calm = 1 + seed % 4, seed // 4 % 4
    coarse, fine = _noise(seed, y >> block, x >> block, byte), _noise(~seed, y, x, byte)
    level = (3 * coarse + fine) // 4
    middle = _noise(seed, *np.full((3, 1), 2**32 - 1, np.uint32))
    level = (level + middle * (2**calm - 1)) >> calm
    dtype = "int8" if tensor.shifted else tensor.dtype
    octets = (level ^ (0 if dtype == "uint8" else 0x80)).astype(np.uint8)
    return np.asarray(octets.reshape(-1).view(dtype).reshape(tensor.shape))


def _noise(seed: int, y: Array, x: Array, byte: Array) -> Array:
    mixed: Array = np.full(1, seed % 2**32, np.uint32)
    for part in (y, x, byte):
        mixed = (mixed + part + 1) * MIXERS[0]
        mixed = (mixed ^ mixed >> 15) * MIXERS[1]
    return np.asarray(mixed >> 24)
