"""Armv7-M, on the Cortex-M3."""

from dse_base.instruction_sets import thumb
from dse_base.instruction_sets.facts import Instructions, by_unit

FACTS = Instructions(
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
    may_have_fpu=False,
    compiled_size=1,
)
