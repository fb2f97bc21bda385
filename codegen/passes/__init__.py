"""Exact rewrites of a Graph: every tensor that is left holds the values that it had."""

from functools import lru_cache

from codegen.config import InputOptions
from codegen.errors import ConfigError
from codegen.graph import Graph
from codegen.passes.dilation import fold_dilation
from codegen.passes.fusion import drop_unused_layers, fold_padding, fuse_tables
from codegen.passes.moves import divide_concatenations, merge_moves, reuse_concatenations
from codegen.passes.order import order_for_memory
from codegen.passes.prune import prune_channels
from codegen.passes.sequences import stand_sequences_up
from codegen.passes.state.detection import detect
from codegen.passes.state.frames import take_frames
from codegen.passes.state.hearing import hear
from codegen.passes.state.pairing import pair_states
from codegen.passes.state.quantizing import quantize_float_states
from codegen.passes.state.rings import settle_states
from codegen.passes.state.rolling import roll_steps
from codegen.passes.tabulation import tabulate
from codegen.passes.unsigned import store_unsigned, take_unsigned_inputs


@lru_cache(maxsize=8)
def prepare(graph: Graph, options: InputOptions, *, prune: bool) -> Graph:
    """The graph to schedule: optimised, and taking its input as the application will give it."""
    graph = pair_states(graph, options.state)
    graph = optimize(graph, prune=prune, unsigned_inputs=options.type == "uint8")
    if options.front_end:
        if options.type != "int8" or options.delivery == "rows":
            raise ConfigError("With input.front_end, leave input.type and input.delivery out.")
        graph = hear(graph, options.front_end, options.time_axis, options.hop)
    elif options.delivery == "frames":
        graph = take_frames(graph, options.time_axis, options.hop)
    elif (options.time_axis, options.hop) != (None, None):
        raise ConfigError(
            "input.time_axis and input.hop need delivery: frames. Set input.delivery."
        )
    if options.detect:
        period = graph.hearing.period if graph.hearing else options.period
        graph = detect(graph, options.detect, period)
    return order_for_memory(settle_states(graph)) if graph.states else graph


@lru_cache(maxsize=8)
def optimize(graph: Graph, *, prune: bool, unsigned_inputs: bool) -> Graph:
    graph = drop_unused_layers(graph)
    graph = quantize_float_states(graph)
    graph = tabulate(graph)
    graph = roll_steps(graph)
    graph = merge_moves(graph)
    graph = divide_concatenations(reuse_concatenations(graph))
    graph = fold_dilation(graph)
    graph = fold_padding(graph)
    graph = fuse_tables(graph)
    if prune:
        graph = prune_channels(graph)
    if unsigned_inputs:
        graph = take_unsigned_inputs(graph)
    graph = store_unsigned(graph)
    graph = stand_sequences_up(graph)
    return order_for_memory(graph)
