"""Instructions that C has no way to say, as `asm` statements for the kernels that are written in C.

Compilers' own intrinsics would do, but GCC has had them only since version 10.
"""

from codegen.asm.instruction import Instruction, Shifted
from codegen.asm.printing import inline

_RESULT, _A, _B, _C = "%0", "%1", "%2", "%3"

_INTRINSICS = {
    "even_bytes": [Instruction("sxtb16", (_RESULT,), (_A,))],
    "odd_bytes": [Instruction("sxtb16", (_RESULT,), (Shifted(_A, "ror", 8),))],
    "add_products": [Instruction("smlad", (_RESULT,), (_A, _B, _C))],
    "saturate_to_int8": [Instruction("ssat", (_RESULT,), (8, _A))],
    "saturate_to_int16": [Instruction("ssat", (_RESULT,), (16, _A))],
    "max_bytes": [Instruction(opcode, (_RESULT,), (_A, _B)) for opcode in ("ssub8", "sel")],
    "pair_magnitudes": [
        Instruction("ssub16", (_RESULT,), (_B, _A)),
        Instruction("sel", (_RESULT,), (_RESULT, _A)),
    ],
    **{
        name: [Instruction(opcode, (_RESULT,), (_A, _B, _C)[:operands])]
        for name, opcode, operands in (
            ("pair_sum", "sadd16", 2),
            ("pair_difference", "ssub16", 2),
            ("pair_plus_i_times", "sasx", 2),
            ("pair_minus_i_times", "ssax", 2),
            ("pair_mean", "shadd16", 2),
            ("pair_half_difference", "shsub16", 2),
            ("pair_low_and_high", "pkhbt", 2),
            ("low_by_low", "smulbb", 2),
            ("high_by_high", "smultt", 2),
            ("sum_of_products", "smuad", 2),
            ("add_low_by_low", "smlabb", 3),
            ("add_high_by_low", "smlatb", 3),
            ("add_difference_of_products", "smlsd", 3),
            ("add_crossed_products", "smladx", 3),
        )
    },
    **{
        f"pair_of_{name}": [Instruction("pkhtb", (_RESULT,), (_A, Shifted(_B, "asr", bits)))]
        for name, bits in (("highs", 16), ("high_and_q15", 15), ("high_and_q12", 12))
    },
}
# The others that set the GE flags are never followed by a SEL of another statement.
_SET_FLAGS = frozenset({"ssub8", "sel"})


def intrinsic(name: str, result: str, *arguments: str) -> str:
    """The statement that computes the C variable `result` from these C expressions."""
    instructions = _INTRINSICS[name]
    # The first of several instructions must not overwrite an argument.
    output = f'"={"&" * (len(instructions) > 1)}r"({result})'
    parts = [f'"{inline(instructions)}"', output, ", ".join(f'"r"({a})' for a in arguments)]
    if any(instruction.opcode in _SET_FLAGS for instruction in instructions):
        parts.append('"cc"')
    return f"__asm__({' : '.join(parts)});"
