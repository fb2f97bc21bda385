"""Depthwise layers, four channels at a time: their planes are widened with rows in pairs.

A word of a plane holds one column of two rows, so one SMLAD takes two kernel rows at any column and
any stride. An output row whose window starts at an odd row meets the weights paired the other way.
"""
