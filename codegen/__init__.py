"""Turns an int8 model and a Config into C."""
