"""Puts a layer's weights into the section of their region."""

from codegen.cost.regions import FLASH, SRAM
from codegen.templating import WEIGHT_TABLE


def with_weights_moved(source: str, region: str) -> str:
    """Weights in SRAM are not const, which makes them initialised data."""
    if region == FLASH:
        return source
    qualifier = "" if region == SRAM else "const "
    return WEIGHT_TABLE.sub(rf"\g<prefix>_IN_{region.upper()} static {qualifier}", source)
