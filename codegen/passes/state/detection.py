"""Ends a step with the decision whether it has detected a class."""

from dataclasses import replace
from math import ceil

import numpy as np

from codegen.dtype import QUANTIZED, DType
from codegen.errors import ConfigError
from codegen.graph import DETECTION, DETECTION_TENSORS, Decision, Graph, Layer, State, Tensor
from codegen.operators.sound import Detection
from dse_base.sound import Detect

_SLACK = 1e-6  # so that a mean that equals the threshold reaches it, however floats round


def detect(graph: Graph, options: Detect, period: float | None) -> Graph:
    scores = graph.outputs[0]
    if scores.dtype not in QUANTIZED or not scores.scale or scores.tail:
        raise ConfigError("input.detect needs the model's first output to be quantised scores.")
    if options.pause and not period:
        raise ConfigError("input.detect needs the time of a step, for its pause. Set input.period.")
    classes = tuple(sorted(set(options.classes or range(scores.size))))
    if classes[-1] >= scores.size:
        raise ConfigError(f"input.detect.classes: the model has classes 0 to {scores.size - 1}.")
    lowest, highest = ((code - scores.zero_point) * scores.scale for code in scores.limits)
    if not lowest < options.threshold <= highest:
        raise ConfigError(
            f"input.detect.threshold cannot be {options.threshold:g}: the model's scores run from "
            f"{lowest:.4g} to {highest:.4g}. Give a threshold between them."
        )
    least_sum = ceil(options.threshold * options.average / scores.scale - _SLACK)
    op = Detection(classes, least_sum, ceil(options.pause / (period or 1) - _SLACK))
    shape = len(classes), 2 + options.average
    recent = Tensor(DETECTION_TENSORS, "recent scores", shape, DType.INT32)
    found = Tensor(DETECTION_TENSORS + 1, "detected class", (1,), DType.INT32)
    kept = replace(found, index=-DETECTION_TENSORS)
    states = State(recent, recent, np.zeros(shape), "in place"), State(kept, found, np.array([-1]))
    return replace(
        graph,
        layers=(*graph.layers, Layer(DETECTION, "DETECT", op, (scores, recent), found)),
        states=(*graph.states, *states),
        decision=Decision(options, period or 0, scores.spec, kept.index),
    )
