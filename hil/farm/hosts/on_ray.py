"""Builds as Ray tasks, and each board behind a Ray actor on the node it is plugged into.

Everything travels in arguments and results: the nodes share no file system.
"""

import errno
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

from boards import Board
from hil.build.firmware import build, firmware_fingerprint
from hil.build.image import Image
from hil.build.toolchain import BuildTarget, Toolchain
from hil.devices.slot import Slot
from hil.errors import BoardFault, FarmExhausted, HilError
from hil.farm.file import Farm
from hil.farm.hosts.cluster import HOST_RESOURCE, Connection, own_address_towards
from hil.farm.hosts.local import require_here, usable_cores
from hil.farm.hosts.workers import Worker, seats
from hil.farm.station import Station
from hil.job import Job

T = TypeVar("T")

HEAD_CHECK_SECONDS = 5
HEAD_CHECKS_MISSED = 3  # Ray ends a driver that has had no head for a minute; we stop before that.


class RayHosts:
    def __init__(self, farm: Farm) -> None:
        self._farm = farm
        self._connection = Connection(farm.settings.cluster, farm.token_file, usable_cores())
        import ray  # only now: the connection sets what Ray reads on import

        self._ray: Any = ray
        self._interrupted = threading.Event()
        self._lock = threading.Lock()
        self._compilers: dict[tuple[str, Toolchain], Toolchain | None] = {}
        self._building: Counter[str] = Counter()
        self._distrusted: dict[str, float] = {}
        self._head_checked, self._head_missed = time.monotonic(), 0
        self._task = ray.remote(max_retries=0)(_call)
        self._actor = ray.remote(num_cpus=0)(Station)

    def build(self, target: BuildTarget, job: Job) -> Image:
        """Builds on the least busy node that has the same compiler, passing over one that just
        failed.
        """
        try:
            able = {
                node["NodeID"]: (compiler, node["Resources"]["CPU"])
                for node in self._nodes()
                if node["Resources"].get("CPU")
                and (compiler := self._compiler_on(node["NodeID"], target.toolchain))
            }
        except BoardFault as fault:
            raise OSError(errno.EIO, str(fault)) from None
        if not able:
            raise OSError(errno.ENOENT, f"no node has this dse and GCC {target.toolchain.version}")
        with self._lock:
            now = time.monotonic()
            node = min(
                able,
                key=lambda n: (self._distrusted.get(n, 0) > now, self._building[n] / able[n][1]),
            )
            self._building[node] += 1
        try:
            there = BuildTarget(target.board, able[node][0], target.clock_hz)
            return self._run(node, 1, build, there, job)
        except (BoardFault, OSError) as fault:
            self._distrusted[node] = time.monotonic() + 60
            raise fault if isinstance(fault, OSError) else OSError(errno.EIO, str(fault)) from None
        finally:
            with self._lock:
                self._building[node] -= 1

    def station(self, board: Board, slot: Slot) -> Station:
        actor = self._actor.options(scheduling_strategy=self._pinned(self._node_of(slot)))
        handle = actor.remote(board, slot, self._farm.settings, self._farm.folder)
        return cast(Station, _RemoteStation(self._ray, handle, self._result))

    def call(self, slot: Slot, function: Callable[..., T], *arguments: Any) -> T:
        return self._run(self._node_of(slot), 0, function, *arguments)

    def workers(
        self, kind: type, arguments: Sequence[Any], cpus: int, gpus: float, most: int | None
    ) -> list[Worker]:
        """They reserve no core, or none would be left for the builds."""
        actor = self._ray.remote(num_cpus=0, num_gpus=gpus)(kind)

        def start(node: str) -> Any:
            return actor.options(scheduling_strategy=self._pinned(node)).remote(*arguments)

        return [
            Worker(self._ray, partial(start, node["NodeID"]), node["NodeManagerHostname"])
            for node in seats(self._nodes(), cpus, gpus, most)
        ]

    def check(self) -> None:
        address = self._farm.settings.cluster
        if address and time.monotonic() > self._head_checked + HEAD_CHECK_SECONDS:
            self._head_checked = time.monotonic()
            try:
                own_address_towards(address)
                self._head_missed = 0
            except HilError as error:
                self._head_missed += 1
                if self._head_missed >= HEAD_CHECKS_MISSED:
                    raise FarmExhausted(str(error)) from None

    def interrupt(self) -> None:
        self._interrupted.set()

    def close(self) -> None:
        self._connection.close()

    def _nodes(self) -> list[dict[str, Any]]:
        if self._interrupted.is_set() or self._head_missed:
            raise BoardFault("the cluster is not available")
        return [node for node in self._ray.nodes() if node["Alive"]]

    def _node_of(self, slot: Slot) -> str:
        if self._farm.settings.cluster is None:
            require_here(self._farm, slot)
        elif slot.host:
            for node in self._nodes():
                names = (node["NodeManagerHostname"], node["NodeManagerAddress"])
                if HOST_RESOURCE + slot.host in node["Resources"] or slot.host in names:
                    return str(node["NodeID"])
            raise BoardFault(
                f"its host {slot.host} is not in the cluster: run `dse farm join` there"
            )
        return str(self._ray.get_runtime_context().get_node_id())

    def _compiler_on(self, node: str, wanted: Toolchain) -> Toolchain | None:
        if (node, wanted) not in self._compilers:
            found = self._run(node, 0, _matching_compiler, wanted, firmware_fingerprint())
            self._compilers[node, wanted] = found
        return self._compilers[node, wanted]

    def _pinned(self, node: str) -> Any:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        return NodeAffinitySchedulingStrategy(node, soft=False)

    def _run(self, node: str, cpus: int, function: Callable[..., T], *arguments: Any) -> T:
        task = self._task.options(num_cpus=cpus, scheduling_strategy=self._pinned(node))
        return cast(T, self._result(task.remote(function, *arguments)))

    def _result(self, reference: Any) -> Any:
        while not self._ray.wait([reference], timeout=0.2)[0]:
            if self._interrupted.is_set():
                raise BoardFault("interrupted")
        try:
            return self._ray.get(reference)
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except self._ray.exceptions.RayError as error:
            raise BoardFault(f"its Ray worker or node was lost ({type(error).__name__})") from None


class _RemoteStation:
    """Has a Station's methods, and runs them in its actor."""

    def __init__(self, ray: Any, actor: Any, result: Callable[[Any], Any]) -> None:
        self._ray, self._actor, self._result = ray, actor, result

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)

    def close(self) -> None:
        """An actor that is still busy is killed, and its Renode and its lock go with it."""
        with suppress(self._ray.exceptions.RayError):
            self._ray.get(self._actor.close.remote(), timeout=1)
        self._ray.kill(self._actor)

    def _call(self, method: str, *arguments: Any) -> Any:
        return self._result(getattr(self._actor, method).remote(*arguments))


def _call(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)


def _matching_compiler(wanted: Toolchain, fingerprint: str) -> Toolchain | None:
    """This node's copy of a compiler: at the same path, or on its PATH."""
    for path in (wanted.path, None) if fingerprint == firmware_fingerprint() else ():
        with suppress(HilError):
            if (found := Toolchain.find(path)).version == wanted.version:
                return replace(wanted, path=found.path)
    return None
