"""Passes that find, make and store what a model keeps from one step to the next."""
