"""What `dse verify` says of a sequence, whose last step may be its least telling."""

import numpy as np
import pytest

import codegen
from dse.verify import document, report
from dse.verify.answers import Answer
from tests.codegen.state import models


@pytest.fixture(scope="module")
def plan():
    return codegen.plan(codegen.load(models.make(models.wake_word)))


def answer_to(plan, steps):
    steps = np.array(steps, plan.outputs[0].dtype)
    return Answer(plan, steps[-1], steps)


def test_a_wake_word_is_shown_and_judged_by_its_peak(plan):
    codes = np.iinfo(plan.outputs[0].dtype)
    low, high = codes.min, codes.max - 4
    heard, silent = (answer_to(plan, [[low], [top], [top], [low]]) for top in (high, low + 1))
    found = document._sample(heard, 1)
    assert (found["class"], found["peak"], found["peak_step"], found["steps"]) == (1, high, 2, 4)
    assert report._cells(heard, None)["peak"].startswith(f"{high} (")
    assert report._accuracy([heard, silent], np.array([1, 0])).endswith(
        "100.0% (2 of 2) by each sequence's peak, and 50.0% by its last step"
    )
