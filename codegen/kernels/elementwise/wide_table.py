"""A table whose results are not quantised bytes, such as the start of a float island."""

from codegen.cost import Effort
from codegen.dtype import BYTES, STORABLE
from codegen.kernels.elementwise.table import PortableTable
from codegen.kernels.registry import PORTABLE, register
from codegen.kernels.signature import takes
from codegen.operators.table import Table


class WideTable(PortableTable):
    types = takes(BYTES, gives=STORABLE - BYTES)

    @property
    def effort(self) -> Effort:
        effort, more = super().effort, len(self.op.results) * (self.layer.output.dtype.size - 1)
        return effort._replace(flash_bytes=effort.flash_bytes + more)


register(Table, PORTABLE, WideTable)
