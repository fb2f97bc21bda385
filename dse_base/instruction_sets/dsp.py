"""Thumb-2 with the DSP extension, on the Cortex-M4, M7 and M33."""

from dataclasses import replace

from dse_base.instruction_sets import thumb2
from dse_base.instruction_sets.facts import by_unit

FACTS = replace(
    thumb2.FACTS,
    units={
        **thumb2.FACTS.units,
        **by_unit(
            DSP="pkhbt pkhtb qadd qadd16 qsub sadd16 sasx sel shadd16 shsub16 ssat16 ssax ssub16 "
            "ssub8 sxtab16 sxtb16 uadd16 uadd8 usat16 usub16 usub8 uxtab16 uxtb16",
            MULTIPLY="smlabb smlabt smlad smladx smlald smlatb smlatt smlawb smlawt smlsd smmla "
            "smmlar smmul smmulr smuad smuadx smulbb smulbt smultb smultt",
        ),
    },
    may_have_fpu=True,
    guard="defined(__ARM_FEATURE_DSP) && defined(__thumb2__)",
    switch="SIMD",
)
