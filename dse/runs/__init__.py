"""The RUN folder: the study that records every trial, and the views of it."""

from dse.runs.run import Run, load_run

__all__ = ["Run", "load_run"]
