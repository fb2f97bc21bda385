"""Refuses at once a model that is far past its limits, whose least build takes long to find."""

from collections.abc import Iterator

from codegen.config import Config
from codegen.errors import NoFitError
from codegen.graph import Graph, operator_phrase
from codegen.schedule.regions import weight_bytes

# More than any STM32 has of either memory. Below it, the true least is worth the wait.
_BEYOND_EVERY_PART_BYTES = 5 << 20


def check_reach(graph: Graph, config: Config, max_sram: int | None, max_flash: int | None) -> None:
    """Raises NoFitError if what no schedule can shrink is already too large."""
    held, holder = max(_whole_tensors(graph, config), key=lambda each: each[0])
    if max_sram is not None and held > max(max_sram, _BEYOND_EVERY_PART_BYTES):
        raise NoFitError(
            f"Nothing fits in {max_sram:,} bytes of SRAM: {holder.format(f'{held:,}')}",
            least_sram_bytes=held,
        )
    weights = sum(weight_bytes(layer.op) for layer in graph.layers)
    inside = config.weights_region is None
    if inside and max_flash is not None and weights > max(max_flash, _BEYOND_EVERY_PART_BYTES):
        raise NoFitError(
            f"Nothing fits in {max_flash:,} bytes of flash: the weights alone take {weights:,}. "
            "Use a smaller model.",
            least_flash_bytes=weights,
        )


def _whole_tensors(graph: Graph, config: Config) -> Iterator[tuple[int, str]]:
    """Yields the bytes of what every schedule holds whole, and a phrase with a place for them."""
    if config.input.delivery != "rows":
        by_rows = len(graph.inputs) == 1 and graph.inputs[0].rows > 1 and not graph.states
        cure = "With input.delivery: rows it is never whole." if by_rows else "Use a smaller one."
        yield sum(tensor.nbytes for tensor in graph.inputs), f"the input alone takes {{}}. {cure}"
    outputs = sum({tensor.index: tensor.nbytes for tensor in graph.outputs}.values())
    yield outputs, "the output alone takes {}. Use a smaller model or input."
    for layer in graph.layers:
        if not layer.op.is_rowwise(layer):
            nbytes = max(t.nbytes for t in (layer.output, *layer.inputs) if t.data is None)
            name = f"{operator_phrase(layer.index)} ({layer.operator})"
            yield nbytes, f"{name} needs a tensor of {{}} whole. Use a smaller model or input."
