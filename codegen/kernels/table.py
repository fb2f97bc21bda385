"""Kernels of every operator that is a table of 256 results."""

from functools import cached_property, lru_cache

from codegen.kernels.kernel import PORTABLE, Cost, Kernel, Order, register
from codegen.operators.table import Table
from codegen.thumb import REGISTERS, Routine

_UNROLL = 8
_CALL_CYCLES, _ROW_CYCLES, _TABLE_BYTES = 30, 10, 256


class PortableTable(Kernel[Table]):
    template = "table.c.j2"

    @property
    def family(self) -> str:
        return "table"

    @property
    def order(self) -> Order:
        return "pixels"

    @property
    def flat(self) -> bool:
        return self.work.mode == "whole"

    @property
    def cost(self) -> Cost:
        runs, channels = self.work.runs(self.flat), self.layer.output.channels
        cycles = sum(count * (10 * pixels * channels + _ROW_CYCLES) for count, pixels in runs)
        calls = self.work.calls
        return Cost(cycles + calls * _CALL_CYCLES, _TABLE_BYTES + 80, calls * _TABLE_BYTES)


class UnrolledTable(PortableTable):
    def applies(self) -> bool:
        return {self.layer.input.dtype, self.layer.output.dtype} <= {"int8", "uint8"}

    @property
    def routine(self) -> Routine:
        return _routine(signed=self.layer.input.dtype == "int8")

    @cached_property
    def cost(self) -> Cost:
        cycles = sum(
            count
            * (
                self.routine.unrolled_cycles(pixels * self.layer.output.channels, _UNROLL)
                + _ROW_CYCLES
            )
            for count, pixels in self.work.runs(self.flat)
        )
        calls, flash = self.work.calls, _TABLE_BYTES + 60 + self.routine.code_bytes
        return Cost(cycles + calls * _CALL_CYCLES, flash, calls * _TABLE_BYTES)


@lru_cache
def _routine(signed: bool) -> Routine:
    """`void (const void *from, void *to, const void *result_of_zero, int count)`."""
    source, target, table, count, *values = REGISTERS[: 4 + _UNROLL]
    routine = Routine(values)

    def look_up(number: int) -> None:
        for value in values[:number]:
            routine.load("ldrsb" if signed else "ldrb", value, source, step=1)
        for value in values[:number]:
            routine.op(f"ldrb {value}, [{table}, {value}]", cycles=1 + (number == 1))
        for value in values[:number]:
            routine.store("strb", value, target, step=1)

    routine.unrolled(count, _UNROLL, look_up)
    routine.leave()
    return routine


register(Table, "unrolled", UnrolledTable)
register(Table, PORTABLE, PortableTable)
