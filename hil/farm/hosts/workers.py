"""Long work of the caller's own, such as training, beside the builds on a cluster's nodes."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from hil.errors import HilError, WorkerLost

_MOST_ON_A_NODE = 8  # unless more are asked for. Each holds a framework and its data in memory


class Worker:
    """An object in a Ray actor. One that is lost starts anew at the next call."""

    def __init__(self, ray: Any, start: Callable[[], Any], host: str) -> None:
        self.host = host
        self._ray, self._start = ray, start
        self._actor: Any = None
        self._closed = threading.Event()

    def call(self, method: str, *arguments: Any, seconds: float | None = None) -> Any:
        self._check_open()
        self._actor = self._actor or self._start()
        reference = getattr(self._actor, method).remote(*arguments)
        deadline = time.monotonic() + (seconds or math.inf)
        while not self._ray.wait([reference], timeout=0.2)[0]:
            self._check_open()
            if time.monotonic() > deadline:
                raise self._lost("It ran out of time and did not stop, so it was ended.")
        try:
            return self._ray.get(reference)
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except self._ray.exceptions.RayError:
            self._check_open()
            raise self._lost(
                f"Its process on {self.host} died: it crashed or ran out of memory, or the host "
                "has left the cluster."
            ) from None

    def close(self) -> None:
        """A call that is waiting raises HilError."""
        self._closed.set()
        self._end()

    def _check_open(self) -> None:
        if self._closed.is_set():
            raise HilError("interrupted")

    def _lost(self, reason: str) -> WorkerLost:
        self._end()
        return WorkerLost(reason)

    def _end(self) -> None:
        actor, self._actor = self._actor, None
        if actor:
            self._ray.kill(actor)


def seats(
    nodes: Sequence[Mapping[str, Any]], cpus: int, gpus: float, most: int | None
) -> list[Mapping[str, Any]]:
    """Returns a node for each worker that there is room for, taking the nodes in turn."""

    def room(resources: Mapping[str, float]) -> int:
        by_gpus = resources.get("GPU", 0) / gpus if gpus else math.inf
        return int(min(resources.get("CPU", 0) / cpus, by_gpus, most or _MOST_ON_A_NODE))

    rounds = zip_longest(*([node] * room(node["Resources"]) for node in nodes))
    if found := [node for each in rounds for node in each if node][:most]:
        return found
    raise HilError(
        f"No host has {cpus} core{'s' * (cpus > 1)}{f' and {gpus:g} GPU' * bool(gpus)}. "
        "Ask for less, or add such a host to the farm with `dse farm join`."
    )
