"""The start of an image. loader.h.j2 declares the same as structs, and docs/images.md lists it."""

import struct
import zlib
from collections.abc import Mapping

from boards.timing import Core, FpuName
from dse.errors import InputError
from dse.results.export.usage import Port, Usage

MAGIC, FORMAT = b"DSEI", 1
ENTRIES = ("run", "reset", "input", "output", "detected", "finish")
TYPES = ("int8", "uint8", "int16", "int32", "float32", "bool", "int64")
CORES: dict[Core, int] = {
    "cortex-m0plus": 0,
    "cortex-m3": 3,
    "cortex-m4": 4,
    "cortex-m7": 7,
    "cortex-m33": 33,
}
FPUS: dict[FpuName | None, int] = {None: 0, "fpv4-sp-d16": 1, "fpv5-sp-d16": 2, "fpv5-d16": 3}
MOST_AXES = 8

_CHECKED = struct.Struct(f"<9I{len(ENTRIES)}I2I")
_TENSOR = struct.Struct(f"<3I{MOST_AXES}IfiI")
_UNCHECKED_BYTES, _LINE_BYTES = 8, 32


def header_bytes(usage: Usage) -> int:
    """Code starts on a cache line, as it does in the test firmware."""
    tensors = len(usage.inputs) + len(usage.outputs)
    nbytes = _UNCHECKED_BYTES + _CHECKED.size + tensors * _TENSOR.size
    return -(-nbytes // _LINE_BYTES) * _LINE_BYTES


def with_header(
    code: bytes,
    entries: Mapping[str, int],
    usage: Usage,
    *,
    core: Core,
    fpu: FpuName | None,
    model_id: int,
    arena_bytes: int,
    stack_bytes: int,
) -> bytes:
    """`entries` are offsets into `code`."""
    start = header_bytes(usage)
    header = _CHECKED.pack(
        *(FORMAT, start + len(code), CORES[core], FPUS[fpu], model_id),
        *(arena_bytes, usage.state_bytes, stack_bytes, usage.row_bytes),
        *(start + entries[name] for name in ENTRIES),
        *(len(usage.inputs), len(usage.outputs)),
    )
    header += b"".join(map(_tensor, (*usage.inputs, *usage.outputs)))
    checked = header.ljust(start - _UNCHECKED_BYTES, b"\0") + code
    return MAGIC + zlib.crc32(checked).to_bytes(4, "little") + checked


def _tensor(port: Port) -> bytes:
    if len(port.shape) > MOST_AXES:
        raise InputError(
            f"An image's header has room for {MOST_AXES} axes, and {port.name} has "
            f"{len(port.shape)}. Reshape it in the model."
        )
    shape = (*port.shape, *[0] * (MOST_AXES - len(port.shape)))
    quantisation = port.scale, port.zero_point, port.has_tail
    return _TENSOR.pack(TYPES.index(port.dtype), port.size, len(port.shape), *shape, *quantisation)
