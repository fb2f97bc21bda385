"""SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND. Around a convolution they become its dilation."""

from dataclasses import dataclass
from math import prod

from codegen.graph import Operator, Span, Tensor
from codegen.operators.node import Node, UnsupportedError, imports, int8, require_shape

_NOTE = "one or two spatial axes; around a convolution, folded into its dilation"


@dataclass(frozen=True, eq=False)
class BlockMove(Operator):
    """Deals an image's pixels out to one image for each place in a block, or gathers them back."""

    to_batch: bool
    block: Span
    margin: Span
    """The rows and columns before the image, which are padding or are cropped."""


@imports("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND", note=_NOTE)
def _import_block_move(node: Node) -> None:
    source, output = int8(node.input(0)), int8(node.output)
    to_batch = node.operator == "SPACE_TO_BATCH_ND"
    image, dealt = (source, output) if to_batch else (output, source)
    if len(image.shape) not in (3, 4):
        raise UnsupportedError(f"{image.name} must have 3 or 4 dimensions; reshape it")
    sizes = image.shape[1:-1]
    block, margins = node.integers(1, count=len(sizes)), node.integers(2, count=2 * len(sizes))
    padded = [size + sum(margins[2 * axis : 2 * axis + 2]) for axis, size in enumerate(sizes)]
    if min(block) < 1 or min(margins) < 0 or any(map(int.__mod__, padded, block)):
        raise UnsupportedError("its blocks do not tile the padded image; export the model again")
    shrunk = (size // step for size, step in zip(padded, block, strict=True))
    require_shape(dealt, (image.shape[0] * prod(block), *shrunk, image.channels))
    if len(sizes) == 1:
        block, margins = [1, *block], [0, 0, *margins]
    op = BlockMove(to_batch, (block[0], block[1]), (margins[0], margins[2]))
    node.emit(op, (_as_nhwc(source),), _as_nhwc(output))


def _as_nhwc(tensor: Tensor) -> Tensor:
    return tensor if len(tensor.shape) == 4 else tensor.view(tensor.shape[0], 1, *tensor.shape[1:])
