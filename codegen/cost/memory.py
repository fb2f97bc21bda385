"""What a kernel waits for flash, and for SRAM behind a cache."""

from collections.abc import Sequence
from typing import NamedTuple

from codegen.cost.effort import Effort, Traffic
from codegen.cost.regions import SRAM, Moved, region_of
from dse_base.instruction_sets import InstructionSet
from dse_base.target import Pipeline, Target

# With the next line on its way, a miss in an M33's cache takes no more than this.
_PREFETCHED_MISS_CYCLES = 2
_ART_LINE_BYTES, _ANY_BYTES = 32, 2**31
# Even a small tensor misses now and then, as after the application's other work.
_LEAST_TENSOR_MISSES = 0.1
# The rest of an M7's cache goes to the stack, to tensors in passing, and to sets that overflow.
_UNCONTESTED = 0.88
# With no cache, and past this size in a large one, more unrolling buys too little for its flash.
_UNCACHED_LOOP_BYTES, _LONGEST_LOOP_BYTES = 1024, 1600


class Cached(NamedTuple):
    """What a kernel keeps in a cache, and what it loses if that is gone at each of its calls."""

    nbytes: float
    reload_cycles: float


def constant_cache_bytes(target: Target) -> int:
    """What a kernel may keep of its constants. An M33's one cache holds its code too."""
    if _passes_caches_by(target):
        return _ANY_BYTES if region_of(target) == SRAM else 0
    if target.pipeline is Pipeline.M33:
        return target.code_cache_bytes * 3 // 4
    return target.data_cache_bytes


def loop_code_bytes(target: Target, beside_bytes: int) -> int:
    """Returns how long a loop may be, to stay in the code cache beside so much other code."""
    cache_bytes = target.code_cache_bytes if target.instruction_set is InstructionSet.DSP else 0
    return min(max((cache_bytes or _UNCACHED_LOOP_BYTES) - beside_bytes, 0), _LONGEST_LOOP_BYTES)


def reload_cycles(code_bytes: int, target: Target) -> float:
    return code_bytes * _cycles_a_byte(target)[0]


def uncached_fetch_cycles(nbytes: float, jumps: float, busy: float, target: Target) -> float:
    """Each jump waits for flash. Straight code that takes `busy` cycles may outrun the prefetch."""
    wait, lines = target.code_miss_cycles, nbytes / target.flash_line_bytes
    straight = max(lines * (wait + 1) - busy, 0) if target.prefetch else lines * wait
    return jumps * wait + straight


def waits(effort: Effort, target: Target) -> tuple[float, Cached, Cached]:
    """The cycles of waiting, and what is then in the code cache and in the data cache."""
    code_bytes, constant_bytes = _largest(effort.code), _largest(effort.constants)
    arena_bytes = _largest(effort.arena) if _arena_is_cached(effort, target) else 0
    code_miss, constant_miss = _cycles_a_byte(target)

    def through_code(nbytes: float) -> float:
        return evicted_shares(nbytes, constant_bytes, target)[0]

    def through_data(nbytes: float) -> float:
        return 1 if _passes_caches_by(target) else evicted_shares(code_bytes, nbytes, target)[1]

    stalls = code_reloads = data_reloads = 0.0
    for each in effort.code:
        missed, lost = _missed_bytes(each, through_code(each.held_bytes))
        stalls, code_reloads = stalls + missed * code_miss, code_reloads + lost * code_miss
    for each in effort.constants:
        # What is read again at once has had only a little of the arena pass it by.
        beside = min(arena_bytes, _largest_pass(effort.arena)) if each.warm else arena_bytes
        missed, lost = _missed_bytes(each, through_data(each.held_bytes + beside))
        stalls, data_reloads = stalls + missed * constant_miss, data_reloads + lost * constant_miss
        if isinstance(target, Moved):
            stalls += missed / max(each.held_bytes, 1) * target.seek_cycles
    passing_bytes = min((each.held_bytes for each in effort.constants), default=0)
    for each in effort.arena if arena_bytes else ():
        share = evicted_shares(0, each.held_bytes + passing_bytes, target)[1]
        lines = each.nbytes * each.passes / target.flash_line_bytes
        stalls += lines * share * target.arena_miss_cycles
    kept = constant_bytes + arena_bytes
    return stalls, Cached(code_bytes, code_reloads), Cached(kept, data_reloads)


def tensor_cycles(read: float, written: float, kept: float, target: Target) -> float:
    """What a layer waits for its tensors behind a data cache, which holds `kept` bytes besides.

    On the chip a store's miss is buffered, but outside it the line has to be fetched.
    """
    if not target.arena_miss_cycles or read + written <= target.coupled_bytes:
        return 0
    share = max(evicted_shares(0, read + written + kept, target)[1], _LEAST_TENSOR_MISSES)
    uncoupled = 1 - target.coupled_bytes / (read + written)
    lines = (read + written * target.arena_is_outside) / target.flash_line_bytes
    return lines * share * uncoupled * target.arena_miss_cycles


def evicted_shares(code_bytes: float, data_bytes: float, target: Target) -> tuple[float, float]:
    """How much of this code and this data is gone from its cache when a loop comes round again."""
    if target.pipeline is Pipeline.M33:
        share = _evicted(code_bytes + data_bytes, target.code_cache_bytes, ways=2)
        # A loop's code comes round far more often than its constants.
        return _evicted(code_bytes, target.code_cache_bytes, ways=2), share
    code_cache, data_cache = target.code_cache_bytes, target.data_cache_bytes
    if target.pipeline is Pipeline.M7:
        return _replaced_by_chance(code_bytes, code_cache), _replaced_by_chance(
            data_bytes, data_cache
        )
    return _overflowing(code_bytes, code_cache), _overflowing(data_bytes, data_cache)


def _overflowing(nbytes: float, cache_bytes: int) -> float:
    """The ART accelerator loses all or nothing. How many lines some bytes take depends on luck."""
    return (
        min(max(nbytes - cache_bytes + _ART_LINE_BYTES - 4, 0) / _ART_LINE_BYTES, 1)
        if cache_bytes
        else 1
    )


def _evicted(nbytes: float, cache_bytes: int, ways: int) -> float:
    """A set that is given one line too many loses each of them before it is wanted again."""
    return min(max(nbytes - cache_bytes, 0) * (ways + 1) / max(nbytes, 1), 1)


def _replaced_by_chance(nbytes: float, cache_bytes: int) -> float:
    """This is close to the share m of misses for which m = 1 − exp(−m × nbytes ÷ cache_bytes)."""
    room = _UNCONTESTED * cache_bytes
    return 1 - float((room / nbytes) ** 2.2) if nbytes > room else 0


def _missed_bytes(traffic: Traffic, evicted: float) -> tuple[float, float]:
    """Gives the bytes that miss in any case, and those that miss if other layers run in between."""
    nbytes, passes, cold_passes, _, warm = traffic
    first = 0 if warm else min(passes, 1)
    reloads = max(min(cold_passes, passes) - 1, 0)
    return nbytes * (first + (passes - first) * evicted), nbytes * reloads * (1 - evicted)


def _cycles_a_byte(target: Target) -> tuple[float, float]:
    code, constants = target.code_miss_cycles, target.constant_miss_cycles
    if target.pipeline is Pipeline.M33 and target.prefetch:
        code = min(code, _PREFETCHED_MISS_CYCLES)
        if not _passes_caches_by(target):
            constants = min(constants, _PREFETCHED_MISS_CYCLES)
    # With no cache, each load waits, however little it takes of its line.
    fetched = target.flash_line_bytes if constant_cache_bytes(target) else 4
    return code / target.flash_line_bytes, constants / fetched


def _passes_caches_by(target: Target) -> bool:
    return isinstance(target, Moved) and not target.caches_constants


def _arena_is_cached(effort: Effort, target: Target) -> bool:
    used = sum(each.held_bytes for each in effort.arena)
    return target.arena_miss_cycles > 0 and used > target.coupled_bytes


def _largest_pass(traffic: Sequence[Traffic]) -> float:
    return max((each.nbytes for each in traffic), default=0)


def _largest(traffic: Sequence[Traffic]) -> float:
    return max((each.held_bytes for each in traffic), default=0)
