"""Talking to the test firmware on one board, and the runs that make up a measurement."""

import statistics
import struct
import time
from dataclasses import dataclass, replace
from enum import IntEnum

from hil.build.image import Image
from hil.build.toolchain import BuildTarget
from hil.errors import BoardFault, BuildFault
from hil.job import Job, Measurement, StimulusResult
from hil.link.device import Device
from hil.link.protocol import Kind, Link, Reply
from hil.stimuli import Explicit, Stimulus

TICK_CYCLES = 1 << 24  # the firmware's heartbeat
_SLOWEST_HZ = 2e5  # of an emulator that times a tight loop on a busy host
# Steps differ only by branches that follow the data, so a sequence is timed for about this long.
_TIMED_CYCLES, _FEWEST_TIMED_STEPS = 2_000_000, 2

_CLOCK_STEPS = (
    "the internal oscillator did not start",
    "the core voltage did not settle",
    "the flash did not take its wait states",
    "the PLL did not lock",
    "the core did not switch to the PLL",
)
_FAULT_STATUS_BITS = {
    0: "execution from a forbidden address",
    1: "a forbidden access",
    8: "a bus error on an instruction fetch",
    9: "a bus error",
    10: "a bus error on a write",
    12: "no room for an exception frame",
    16: "an undefined instruction",
    17: "a jump out of Thumb state",
    19: "no such coprocessor",
    24: "an unaligned access",
}
DEAD_COUNTER = "the cycle counter is dead: it counted 0 cycles"
ARENA_OVERRUN = "it wrote outside its arena: the guard bytes changed"
STATE_LOST = "the board was restarted in the middle of the sequence, and lost its state"
STACK_OVERRUN = (
    "it overran the stack that the test firmware gives a model: what is left, up to 2 kB"
)


class Mode(IntEnum):
    TIMED = 0  # the exported code
    CHECKSUMMED = 1  # the traced build, summing its tensors
    PROFILED = 2  # the traced build, timing its layers


class Source(IntEnum):
    SEEDED = 0
    SEEDED_EXTREMES = 1
    FROM_HOST = 2


@dataclass(frozen=True)
class Run:
    cycles: int
    stack_bytes: int
    details: bytes
    seconds: float

    def numbers(self, code: str) -> tuple[int, ...]:
        return tuple(number for (number,) in struct.iter_unpack(f"<{code}", self.details))

    def outputs(self) -> tuple[tuple[int, ...], tuple[bytes, ...]]:
        """A TIMED run gives every output's checksum, and the bytes of those that were sent."""
        checksums, outputs, at = [], [], 0
        while at < len(self.details):
            checksum, size = struct.unpack_from("<II", self.details, at)
            checksums.append(checksum)
            outputs += [self.details[at + 8 : at + 8 + size]] if size else []
            at += 8 + size
        return tuple(checksums), tuple(outputs)


class Session:
    """Begins by making sure that the right build runs on the right chip at the right clock."""

    def __init__(self, device: Device, link: Link, target: BuildTarget, image: Image) -> None:
        self._device, self._link, self._target, self._image = device, link, target, image
        hello = self._checked(link.request(Kind.HELLO))
        clock_status, device_id, self.arena_bytes, self.state_bytes = struct.unpack_from(
            "<4I", hello
        )
        expected = target.board.facts.device_id
        if expected and device_id != expected.value:
            raise BoardFault(
                f"wrong board: its chip has id {device_id:#x}, "
                f"and a {target.board.name} has {expected.value:#x}"
            )
        if clock_status:
            step = dict(enumerate(_CLOCK_STEPS, 1)).get(clock_status, f"step {clock_status}")
            raise BoardFault(f"the clock set-up failed: {step}")

    def read_clock(self) -> int:
        """The raw cycle counter, which this leaves running."""
        return int.from_bytes(self._checked(self._link.request(Kind.READ_CLOCK)), "little")

    def run(
        self,
        job: Job,
        stimulus: Stimulus,
        mode: Mode,
        quiet_seconds: float = 0.0,
        most_steps: int | None = None,
    ) -> Run:
        """With `quiet_seconds`, no interrupt runs: no heartbeat, and no frame on the stack.

        Of a sequence, the cycles are the slowest step's.
        """
        steps = min(job.steps_of(stimulus), most_steps or 2**32)
        if isinstance(stimulus, Explicit):
            source, seed, data = Source.FROM_HOST, 0, stimulus.data
        else:
            source = Source.SEEDED_EXTREMES if stimulus.extremes else Source.SEEDED
            seed, data = stimulus.seed % 2**32, ()
        ticks = 0 if quiet_seconds else min(job.cycle_limit // TICK_CYCLES + 1, 2**32 - 1)
        request = struct.pack(
            "<BB?x4I", mode, source, job.keep_outputs, seed, ticks, job.first_step, steps
        )
        # Filling the arena and making the inputs come before the first heartbeat.
        setup_seconds = 200 * (self.arena_bytes + self.state_bytes) / self._target.clock_hz
        started = time.monotonic()
        reply = self._link.request(
            Kind.RUN,
            request,
            data,
            quiet_seconds=quiet_seconds + setup_seconds,
            limit_seconds=steps * job.cycle_limit / _SLOWEST_HZ,
        )
        payload = self._checked(reply)
        cycles, stack_bytes, broken_guards = struct.unpack_from("<QII", payload)
        if broken_guards & 4:
            raise BuildFault(STATE_LOST)
        if broken_guards:
            raise BuildFault(STACK_OVERRUN if broken_guards & 2 else ARENA_OVERRUN)
        return Run(cycles, stack_bytes, payload[16:], time.monotonic() - started)

    def measure(self, job: Job, repeats: int) -> Measurement:
        """Check every stimulus, warm up, time the first stimulus, then time its layers."""
        started = time.monotonic()
        first = job.stimuli[0]
        self._device.count_cycles(False)
        traced = [self.run(job, item, Mode.CHECKSUMMED) for item in job.stimuli if job.traced]
        if not job.timed:
            checked = [self.run(job, item, Mode.TIMED) for item in job.stimuli]
            return replace(self._blank(), results=_results(traced, checked))
        steps = max(int(_TIMED_CYCLES // (job.expected_cycles or 1)), _FEWEST_TIMED_STEPS)
        warm_up_checks = bool(traced) and job.steps_of(first) <= steps
        checked = [self.run(job, item, Mode.TIMED) for item in job.stimuli[warm_up_checks:]]
        warm_up = self.run(job, first, Mode.TIMED, 0.1 + 2 * (traced or checked)[0].seconds, steps)

        self._device.count_cycles(True)
        timed = [self.run(job, first, Mode.TIMED, most_steps=steps) for _ in range(repeats)]
        instructions, reserved_stack_bytes = self._device.last_run()
        profiled = self.run(job, first, Mode.PROFILED, most_steps=1) if job.traced else None
        layer_cycles = profiled.numbers("I") if profiled else ()
        cycles = [run.cycles for run in timed]
        if min(cycles) == 0:
            raise BoardFault(DEAD_COUNTER)
        if any(run.details != warm_up.details for run in timed):
            raise BuildFault("the same input gave different outputs from one run to the next")

        if warm_up_checks:
            checked.insert(0, warm_up)
        stack_bytes = _aligned(max(warm_up.stack_bytes, reserved_stack_bytes))
        static_bytes = _aligned(self.arena_bytes + self._image.library_static_bytes)
        return replace(
            self._blank(),
            cycles=statistics.median_low(cycles),
            cycles_spread=max(cycles) - min(cycles),
            instructions=instructions,
            layer_cycles=tuple(map(_unwrapped, layer_cycles)),
            stack_bytes=stack_bytes,
            sram_bytes=static_bytes + self.state_bytes + stack_bytes,
            results=_results(traced, checked),
            run_seconds=time.monotonic() - started,
        )

    def invoke(self, job: Job) -> Measurement:
        """One run of the exported code on the first stimulus: its outputs and its time."""
        self._device.count_cycles(True)
        run = self.run(job, job.stimuli[0], Mode.TIMED)
        if run.cycles == 0:
            raise BoardFault(DEAD_COUNTER)
        return replace(
            self._blank(),
            cycles=run.cycles,
            instructions=self._device.last_run()[0],
            results=(StimulusResult((), *run.outputs()),),
            run_seconds=run.seconds,
        )

    def _blank(self) -> Measurement:
        timing = self._device.timing
        return Measurement(
            timing,
            self._target.clock_hz,
            rough=timing == "modelled" and (self._target.board.rough or self._image.uses_outside),
            arena_bytes=self.arena_bytes,
            state_bytes=self.state_bytes,
            flash_bytes=self._image.library_flash_bytes,
        )

    def _checked(self, reply: Reply) -> bytes:
        self._device.check()
        if reply.kind != Kind.FAULT:
            return reply.payload
        is_hang, pc, lr, status = struct.unpack("<4I", reply.payload)
        function = self._image.function_at(pc) or "no function"
        caller = self._image.function_at(lr)
        where = f"at {pc:#010x} in {function}"
        if caller and caller != function:
            where += f", called from {caller}"
        if is_hang:
            raise BuildFault(f"hang: still running at its cycle limit, {where}")
        causes = [cause for bit, cause in _FAULT_STATUS_BITS.items() if status >> bit & 1]
        raise BuildFault(f"hard fault ({', '.join(causes) or 'cause unknown'}) {where}")


def _results(traced: list[Run], checked: list[Run]) -> tuple[StimulusResult, ...]:
    sums = [run.numbers("I") for run in traced] or [()] * len(checked)
    return tuple(
        StimulusResult(tensors, *run.outputs()) for tensors, run in zip(sums, checked, strict=True)
    )


def _unwrapped(count: int) -> int:
    """A layer that does nothing may count a little below zero, once the hooks are taken off."""
    return count if count < 2**32 - TICK_CYCLES else 0


def _aligned(size_bytes: int) -> int:
    return -(-size_bytes // 8) * 8
