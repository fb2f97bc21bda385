"""Operators that read or write quantised values."""

from typing import ClassVar

from codegen.cost.operations import (
    ALU,
    CLAMP,
    DIVIDE,
    FLOAT,
    MULTIPLY,
    RESCALE,
    Operations,
)
from codegen.dtype import QUANTIZED, SIGNED, DType
from codegen.kernels.elementwise.per_value import PerValueKernel
from codegen.kernels.elementwise.reals import INVERSE_ROOT, RECIPROCAL
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import keeps, takes
from codegen.operators.float_conversion import Dequantize, QuantizeFloats
from codegen.operators.functions import InverseRoot, Magnitude
from codegen.operators.pairs import Compare, Divide, SquaredDifference
from codegen.operators.per_value import PerValue
from codegen.operators.sums import AddMany


class _Quantized(PerValueKernel[PerValue]):
    template = "elementwise/quantized.c.j2"

    form: ClassVar[str]
    value: ClassVar[Operations]
    code_bytes: ClassVar[int]

    @property
    def formula(self) -> tuple[Operations, int]:
        return self.value, self.code_bytes


class DequantizeKernel(_Quantized):
    types = takes(QUANTIZED, gives=DType.FLOAT32)
    form, value, code_bytes = "dequantize", 2 * FLOAT + ALU, 30


class QuantizeKernel(_Quantized):
    types = takes(DType.FLOAT32, gives=QUANTIZED)
    form, value, code_bytes = "quantize", 8 * FLOAT + CLAMP + 2 * DIVIDE + 12 * ALU, 140


class MagnitudeKernel(_Quantized):
    types = keeps(DType.INT16)
    form, value, code_bytes = "magnitude", RESCALE + CLAMP + 3 * ALU, 70


class InverseRootKernel(_Quantized):
    types = keeps(DType.INT16)
    form, value, code_bytes = "inverse root", INVERSE_ROOT + 2 * RESCALE + CLAMP, 320


class DivideKernel(_Quantized):
    types = keeps(SIGNED)
    form, value, code_bytes = "quotient", RECIPROCAL + 2 * RESCALE + CLAMP + 35 * ALU, 360


class SquaredDifferenceKernel(_Quantized):
    types = keeps(SIGNED)
    form, value, code_bytes = "squared difference", 3 * RESCALE + MULTIPLY + CLAMP, 170


class CompareKernel(_Quantized):
    types = takes(DType.INT8, gives=DType.BOOL)
    form, value, code_bytes = "comparison", 2 * RESCALE, 120


class AddManyKernel(_Quantized):
    types = keeps(DType.INT8)
    form, value, code_bytes = "sum", RESCALE + CLAMP + 4 * ALU, 80


register(Dequantize, PORTABLE, DequantizeKernel)
register(QuantizeFloats, PORTABLE, QuantizeKernel)
register(Magnitude, PORTABLE, MagnitudeKernel)
register(InverseRoot, PORTABLE, InverseRootKernel)
register(Divide, PORTABLE, DivideKernel)
register(SquaredDifference, PORTABLE, SquaredDifferenceKernel)
register(Compare, PORTABLE, CompareKernel)
register(AddMany, PORTABLE, AddManyKernel)
