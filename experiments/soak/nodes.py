"""A farm's cluster of two Ray nodes, both on this machine's loopback."""

import socket
from pathlib import Path

from experiments.soak.commands import Command

HEAD, MEMBER = "alpha", "beta"


class TwoNodes:
    def __init__(self, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.address, self.token_file = f"127.0.0.1:{port}", folder / "token"
        self._folder = folder
        self.commands: dict[str, Command] = {}
        try:
            self._start(HEAD, "head", "--port", port).await_line("is the head")
            self.join().await_line("has joined")
        except BaseException:
            self.close()
            raise

    @property
    def farm_settings(self) -> dict[str, str]:
        return {"cluster": self.address, "token_file": str(self.token_file)}

    def join(self) -> Command:
        return self._start(MEMBER, "join", self.address)

    def close(self) -> None:
        for command in reversed(self.commands.values()):
            command.stop()

    def _start(self, host: str, *arguments: object) -> Command:
        options = ("--host", host, "--token-file", self.token_file)
        self.commands[host] = Command(self._folder, host, "farm", *arguments, *options)
        return self.commands[host]
