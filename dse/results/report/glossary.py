"""The knobs and the words in kernels' names, explained for a reader who has seen no manual."""

import re

from codegen.config import KNOBS

_SPOKEN = {"n_patches": "patches", "inplace": "in place"}
CHOICES = {
    "int4 weights": "Weights of 4 bits halve a layer's flash, and change the model's answers.",
    **{_SPOKEN.get(name, name): knob.about for name, knob in KNOBS.items()},
}

_KERNEL_WORDS = {
    r"\d+x\d+": "The pixels × filters that it computes at a time.",
    r"\d+k": "The most scratch memory that it takes, in KiB.",
    "portable": "Plain C, which needs no scratch but is slow.",
    "staged": "It rearranges the weights in SRAM first, so that flash is read less often.",
    "shared": "Layers share its routines, which saves flash and costs time.",
    "chained": "Its weights are stored so that three multiplies serve four filters.",
    "held": "It stays with a few filters along many pixels, so their weights remain in the cache.",
    "lean": "It takes the least scratch that it can.",
    "direct": "It reads the input where it lies, with no scratch.",
    "winograd": "Winograd's method needs fewer multiplies, and more flash and scratch.",
    "winograd4": "Winograd's method on larger tiles: still fewer multiplies, and still more flash.",
    "quads": "For the small cores. Four filters share a word of weights, and three multiplies.",
    "sums": "Its assembly gives only sums, and C finishes them. That suits any layer.",
    "taps": "A depthwise kernel for the small cores, which finds its inputs through a table.",
    "planes": "A depthwise kernel that first copies channels into scratch. It suits large maps.",
    "row": "A depthwise kernel that goes along rows, with almost no scratch.",
    "wide": "Its weights are stored in 16 bits, which is faster and doubles their flash.",
    "column": "A depthwise kernel for one output pixel, four channels at a time.",
    r"taps-\d+": "A depthwise kernel for int16, which computes that many pixels at a time.",
    "fused": "An LSTM whose gates stay in registers.",
    "fastest": "Each layer inside the loop over time gets its fastest kernel.",
    "unrolled": "It handles several values in each turn of its loop.",
    "words": "It handles four channels at a time.",
}


def explain_kernel(variant: str) -> dict[str, str]:
    """Return the meaning of each word in a kernel's name, such as `2x4-staged-8k`."""
    return {
        word: meaning
        for word in re.findall(r"\w+(?:-\d+\b)?", variant)
        for pattern, meaning in _KERNEL_WORDS.items()
        if re.fullmatch(pattern, word)
    }
