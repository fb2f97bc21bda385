"""Runs a graph's branches in the order that needs the least memory."""

from dataclasses import dataclass, replace

from codegen.graph import Graph

# The search is exact while no more sets of finished layers than this compete.
_BEAM_WIDTH = 64


@dataclass(frozen=True)
class _Prefix:
    """Some layers, already run."""

    peak_bytes: int
    total_bytes: int
    """Summed over the steps. As a tie-break it keeps each branch together, ready to stream."""
    live_bytes: int
    done: int
    """A bit for each layer."""
    ready: frozenset[int]
    last: int
    previous: "_Prefix | None"

    @property
    def rank(self) -> tuple[int, int]:
        return self.peak_bytes, self.total_bytes


def order_for_memory(graph: Graph) -> Graph:
    needs = [
        sum(
            {
                1 << graph.producers[t.index]
                for _, t in layer.activations
                if t.index in graph.producers
            }
        )
        for layer in graph.layers
    ]
    ready = frozenset(position for position, mask in enumerate(needs) if not mask)
    beam = [_Prefix(0, 0, sum(tensor.nbytes for tensor in graph.inputs), 0, ready, -1, None)]
    for _ in graph.layers:
        best: dict[int, _Prefix] = {}
        for prefix in beam:
            for position in sorted(prefix.ready)[:_BEAM_WIDTH]:
                longer = _extended(graph, needs, prefix, position)
                if longer.done not in best or longer.rank < best[longer.done].rank:
                    best[longer.done] = longer
        beam = sorted(best.values(), key=lambda prefix: prefix.rank)[:_BEAM_WIDTH]
    layers, prefix = [], beam[0]
    while prefix.previous is not None:
        layers.append(graph.layers[prefix.last])
        prefix = prefix.previous
    return replace(graph, layers=tuple(reversed(layers)))


def _extended(graph: Graph, needs: list[int], prefix: _Prefix, position: int) -> _Prefix:
    layer = graph.layers[position]
    done = prefix.done | 1 << position
    during = prefix.live_bytes + layer.output.nbytes
    freed = sum(
        graph.tensors[index].nbytes
        for index in {tensor.index for _, tensor in layer.activations} - graph.output_indices
        if all(done >> reader & 1 for reader in graph.readers[index])
    )
    unblocked = {
        reader for reader in graph.readers[layer.output.index] if not needs[reader] & ~done
    }
    return _Prefix(
        max(prefix.peak_bytes, during),
        prefix.total_bytes + during,
        during - freed,
        done,
        prefix.ready - {position} | unblocked,
        position,
        prefix,
    )
