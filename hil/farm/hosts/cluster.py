"""Starting Ray so that it keeps to itself.

Left alone, Ray listens on every interface without authentication, and asks cloud metadata addresses
where it is, even with usage statistics off. It skips those probes if its HOME holds a bootstrap
file, so its processes get a private HOME with an empty one. A test pins this.
"""

import ipaddress
import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
import warnings
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from hil.errors import HilError
from hil.folders import folder_variables, state_folder
from hil.processes import Child, Scratch, Strays

LOOPBACK = "127.0.0.1"
HOST_RESOURCE = "dse-host-"  # followed by the name that a farm file gives the node
OBJECT_STORE_BYTES = 256 << 20
START_SECONDS = 180
_REFUSED = "The head refused this host's token: copy the head's token file again."


def token_source(path: Path | None) -> Path | str:
    """The file given, else what Ray's own variables say, else our default file."""
    if path is None and os.environ.get("RAY_AUTH_TOKEN"):
        return "RAY_AUTH_TOKEN"
    return path or Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or state_folder() / "cluster-token")


def read_token(given: Path | None, *, create: bool = False) -> str:
    path = token_source(given)
    if isinstance(path, str):
        return os.environ[path]
    if create and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(secrets.token_hex(32) + "\n")
    try:
        token = path.read_text(errors="replace").strip()
    except OSError as error:
        raise HilError(
            f"The cluster's token cannot be read from {path} ({error.strerror}): "
            "copy the file that `dse farm head` names to that place."
        ) from None
    if len(token) < 16 or not token.isascii() or not token.isprintable():
        raise HilError(f"{path} holds no token: copy the file that `dse farm head` names.")
    return token


def own_address_towards(address: str) -> str:
    """This host's address as the head sees it, or a HilError if no head is listening."""
    host, _, port = address.rpartition(":")
    try:
        with socket.socket() as probe:
            probe.settimeout(10)
            probe.connect((host, int(port)))
            return str(probe.getsockname()[0])
    except (OSError, UnicodeError) as error:
        raise HilError(
            f"No Ray head answers at {address} ({error}): start it with `dse farm head`."
        ) from None


def _environment(home: Path, token: str) -> dict[str, str]:
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    return folder_variables() | {
        "HOME": str(home),
        "TMPDIR": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        # A head would still report that reports are off. This is no URL, so nothing is sent.
        "RAY_USAGE_STATS_REPORT_URL": "nowhere",
        # Ray then takes the address that it is given or else the loopback, and seeks no other.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": token,
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_worker_niceness": "0",  # At Ray's 15, a busy host starves a board into a time-out.
        "OPENBLAS_NUM_THREADS": "1",
    }


def _scratch() -> Scratch:
    return Scratch("dse-ray-", parent="/tmp")  # The paths of Ray's sockets must be short.


class Connection:
    """This process as a Ray driver: of a cluster, or of a private Ray that ends with it."""

    def __init__(self, address: str | None, token_file: Path | None, cpus: int) -> None:
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            raise HilError("Ray is in use in this process: close the other run or board first.")
        own_address = own_address_towards(address) if address else LOOPBACK
        token = read_token(token_file) if address else secrets.token_hex(32)
        self._scratch = _scratch()
        self._exits = ExitStack()
        variables = _environment(self._scratch.path, token)
        self._before = {name: os.environ.get(name) for name in variables}
        on_terminate, on_exception = signal.getsignal(signal.SIGTERM), sys.excepthook
        os.environ.update(variables)
        try:
            self._start(address, own_address, cpus)
        except BaseException:
            self.close()
            raise
        finally:
            self._restore([name for name in variables if not name.startswith("RAY_")])
            sys.excepthook = on_exception
            if threading.current_thread() is threading.main_thread() and on_terminate is not None:
                signal.signal(signal.SIGTERM, on_terminate)

    def close(self) -> None:
        try:
            if ray := sys.modules.get("ray"):
                ray.shutdown()
        finally:
            self._exits.close()
            self._restore(list(self._before))
            self._scratch.remove()

    def _start(self, address: str | None, own_address: str, cpus: int) -> None:
        import ray
        from ray._private import ray_constants

        raylet: Any = import_module("ray._raylet")
        # Ray read these when it was first imported, which may have been for another cluster.
        ray_constants.ENABLE_RAY_CLUSTER = False
        raylet.AuthenticationTokenLoader.instance().reset_cache()
        if raylet.get_authentication_mode() != raylet.AuthenticationMode.TOKEN:
            raise HilError(
                "Ray was imported without authentication: set RAY_AUTH_MODE=token first."
            )
        # Ray would print a page on standard output for each lost worker; the event log has a line.
        self._exits.enter_context(
            patch("ray._private.worker.print_to_stdstream", lambda *_, **__: None)
        )
        private: dict[str, Any] = {
            "num_cpus": cpus,
            "object_store_memory": OBJECT_STORE_BYTES,
            "_temp_dir": str(self._scratch.path),
        }
        try:
            with warnings.catch_warnings(action="ignore"):
                ray.init(
                    address or "local",
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.CRITICAL,
                    _node_ip_address=own_address,
                    **({} if address else private),
                )
        except Exception as error:
            if "InvalidAuthToken" in str(error):
                raise HilError(_REFUSED) from None
            reason = " ".join(str(error).split())[:300]
            cure = (
                "This host must be its head or have joined it, with the same token and versions."
                if address
                else "Check the free space in /tmp and /dev/shm."
            )
            raise HilError(f"Ray at {address or 'this host'} failed: {reason} {cure}") from None
        if address is None:  # Ray's two agents would wait a minute for a head that has died.
            node: Any = ray._private.worker.global_worker.node
            (started,) = node.all_processes["raylet"]
            agents = psutil.Process(started.process.pid).children()
            self._exits.callback(Strays(agent.pid for agent in agents).end)

    def _restore(self, names: list[str]) -> None:
        for name in names:
            if (value := self._before[name]) is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


class Node:
    """A node of a farm's cluster, which lives as long as this object's process."""

    def __init__(self, role: list[str], own_address: str, host: str, token: str) -> None:
        self._scratch = _scratch()
        self._log = self._scratch.path / "start.log"
        arguments = [
            *(sys.executable, "-u", "-m", "hil.farm.hosts.ray_start", "start", "--block", *role),
            f"--node-ip-address={own_address}",
            f'--resources={{"{HOST_RESOURCE}{host}": 1}}',
            f"--object-store-memory={OBJECT_STORE_BYTES}",
            f"--temp-dir={self._scratch.path}",
            "--disable-usage-stats",
            # Any free port, so that two nodes can share a machine.
            "--dashboard-agent-listen-port=0",
            "--min-worker-port=0",
            "--max-worker-port=0",
        ]
        with self._log.open("wb") as log:
            self._child = Child(
                arguments,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | _environment(self._scratch.path, token),
            )

    @classmethod
    def head(cls, own_address: str, port: int, host: str, token: str) -> "Node":
        try:
            if ipaddress.IPv4Address(own_address).is_unspecified:
                raise ValueError("name the one that the other hosts can reach")
            socket.create_server((own_address, port)).close()
        except (OSError, ValueError, OverflowError) as error:
            raise HilError(
                f"Cannot listen on {own_address}:{port} ({error}): give --listen an IPv4 address "
                "of this host, and --port a free port."
            ) from None
        return cls(
            ["--head", f"--port={port}", "--include-dashboard=false"], own_address, host, token
        )

    @classmethod
    def member(cls, address: str, host: str, token: str) -> "Node":
        return cls([f"--address={address}"], own_address_towards(address), host, token)

    def await_start(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while b"Ray runtime started" not in self._log.read_bytes():
            if self._child.process.poll() is not None or time.monotonic() > deadline:
                raise self._failure()
            time.sleep(0.1)

    def serve(self) -> None:
        """Returns only by an exception."""
        self._child.process.wait()
        raise HilError("This node has stopped. Start it again, after the head if that is gone too.")

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._child.process.terminate()
            self._child.process.wait(5)
        self._child.end()
        self._scratch.remove()

    def _failure(self) -> HilError:
        lines = self._log.read_text(errors="replace").strip().splitlines()
        if any("authenticat" in line.lower() and "error" in line.lower() for line in lines):
            return HilError(_REFUSED)
        return HilError(f"Ray did not start: {' '.join(lines[-2:])[:400]}")
