"""Convolutions by Winograd's F(2, 3) and F(4, 3), in integers.

Along an axis, two outputs of three taps take four multiplies in place of six, and four outputs
take six in place of twelve. A longer kernel is cut into pieces of three taps. The weights'
transform is scaled, so nothing is divided: each axis multiplies the sums by 2, or by 24. Inputs and
weights then still fit 16 bits. Sums may wrap on the way, and only the final ones need fit a word.
"""
