"""Armv6-M, on the Cortex-M0 and M0+. It has no division and no 64-bit product.

Every Cortex-M has these instructions. Only MOV, ADD and CMP reach the registers above r7.
"""

from dse_base.instruction_sets.facts import Instructions, by_unit

FACTS = Instructions(
    registers=tuple(f"r{number}" for number in range(8)),
    units=by_unit(
        ALU="adcs add adds ands asrs bics cmn cmp lsls lsrs mov movs negs sub subs tst",
        DSP="rev rev16 sxtb sxth",
        MULTIPLY="muls",
        LOAD="ldr ldrb ldrh ldrsb ldrsh",
        STORE="str strb strh",
        LOAD_MANY="ldm pop",
        STORE_MANY="push stm",
        BRANCH="bx",
    ),
    may_have_fpu=False,
    compiled_size=1.545,
    guard="defined(__thumb__) && defined(__ARM_ARCH) && __ARM_ARCH >= 6",
    switch="THUMB",
    is_narrow=True,
)
