"""A model's knobs as Optuna distributions, and the sampler."""
