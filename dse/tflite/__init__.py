"""Editing and writing `.tflite` files."""
