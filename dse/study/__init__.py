"""The study loop: Optuna proposes, boards run, the RUN folder records."""
