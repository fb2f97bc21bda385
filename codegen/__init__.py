"""Turns a model, a Config and a Target into C. The same ones always give the same bytes.

graph = load("model.tflite")                  # importer/, operators/
plan_ = plan(graph, config, target=target)  # passes/, then schedule/ over kernels/
files = generate(plan_)                     # emit/
"""

from codegen.config import Config, InputOptions
from codegen.emit import generate, generate_selftest, generate_traced
from codegen.errors import CodegenError, ConfigError, ModelError, NoFitError
from codegen.graph import Graph, Tensor
from codegen.importer import OperatorInfo, describe, load
from codegen.planning import FINEST_RESOLUTION, front, knobs, plan, plans_in_less_flash
from codegen.schedule.plan import Buffer, LayerPlan, Plan
from codegen.schedule.planner import Correction
from codegen.schedule.space import Knobs

VERSION = 4
"""Rises when the same model and Config give other C, so that old trials are not mixed with new."""

__all__ = [
    "FINEST_RESOLUTION",
    "VERSION",
    "Buffer",
    "CodegenError",
    "Config",
    "ConfigError",
    "Correction",
    "Graph",
    "InputOptions",
    "Knobs",
    "LayerPlan",
    "ModelError",
    "NoFitError",
    "OperatorInfo",
    "Plan",
    "Tensor",
    "describe",
    "front",
    "generate",
    "generate_selftest",
    "generate_traced",
    "knobs",
    "load",
    "plan",
    "plans_in_less_flash",
]
