"""Finding Renode, and installing it into the user's cache."""

import asyncio
import shutil
from pathlib import Path

from filelock import FileLock

from hil.errors import HilError
from hil.folders import cache_folder

VERSION = "1.16.1"
DOWNLOAD_PAGE = "https://github.com/renode/renode/releases"
_COMPLETE = ".complete"


def prefix() -> Path:
    return cache_folder() / f"renode-{VERSION}"


def find() -> tuple[str, dict[str, str]] | None:
    """The launcher, and the variables that it needs. Ours wins, since it is the version tested."""
    if (prefix() / _COMPLETE).exists():
        variables = {"CONDA_PREFIX": str(prefix()), "DOTNET_ROOT": str(prefix() / "lib/dotnet")}
        return str(prefix() / "bin/renode"), variables
    launcher = shutil.which("renode")
    return (launcher, {}) if launcher else None


def require() -> tuple[str, dict[str, str]]:
    if found := find():
        return found
    raise HilError("Renode is not installed: run `dse setup`.")


def install() -> None:
    """Installs it from conda-forge, with no conda needed.

    An interrupted install is started again.
    """
    import rattler

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"renode-cli={VERSION}"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix(), show_progress=False)

    cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / "renode.lock"):
        if (prefix() / _COMPLETE).exists():
            return
        shutil.rmtree(prefix(), ignore_errors=True)
        try:
            asyncio.run(solve_and_install())
        except Exception as error:  # rattler's exceptions share no base class
            reason = " ".join(str(error).split())[:300]
            raise HilError(
                f"Renode could not be installed from conda-forge ({reason}). Check the network, "
                f"or get Renode {VERSION} from {DOWNLOAD_PAGE} and put it on PATH."
            ) from None
        (prefix() / _COMPLETE).touch()
