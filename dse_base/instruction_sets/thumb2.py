"""Armv7-M, on the Cortex-M3. It runs the routines that are written for Armv6-M."""

from dataclasses import replace

from dse_base.instruction_sets import thumb
from dse_base.instruction_sets.facts import by_unit

FACTS = replace(
    thumb.FACTS,
    registers=(*(f"r{number}" for number in range(13)), "lr"),
    units={
        **thumb.FACTS.units,
        **by_unit(
            ALU="adc addw and asr bic eor lsl lsr movt movw mvn orr ror rsb subw",
            DSP="bfi clz sbfx ssat ubfx usat",
            MULTIPLY="mla mls mul smlal smull umull",
            IF_THEN="it",
        ),
    },
    compiled_size=1,
    is_narrow=False,
)
