"""Armv6-M, on the Cortex-M0 and M0+. It has no division and no 64-bit product."""

from dse_base.instruction_sets.facts import Instructions, by_unit

FACTS = Instructions(
    registers=tuple(f"r{number}" for number in range(8)),
    units=by_unit(
        ALU="add adds cmn cmp mov sub subs tst",
        DSP="rev16",
        LOAD="ldr ldrb ldrh ldrsb ldrsh",
        STORE="str strb strh",
        LOAD_MANY="ldm pop",
        STORE_MANY="push stm",
        BRANCH="bx",
    ),
    may_have_fpu=False,
    compiled_size=1.545,
)
