"""Depthwise layers for cores with no DSP extension, through a table of where each tap lies."""
