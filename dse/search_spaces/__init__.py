"""A model's knobs as Optuna distributions, and the samplers that search them."""
