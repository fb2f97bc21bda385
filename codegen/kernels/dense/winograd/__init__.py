"""Convolutions by Winograd's F(2, 3), in integers.

Along an axis, two outputs of three taps take four multiplies in place of six; along both, sixteen
in place of 36. A longer kernel is cut into pieces of three taps. The weights' transform is
doubled, so nothing is divided and each axis doubles the sums. Transformed inputs stay within
±1,020 and weights within ±1,152, and only the final sums need fit a word.
"""
