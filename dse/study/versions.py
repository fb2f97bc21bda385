"""The versions that a run records."""

import hashlib
import platform
from importlib.metadata import version
from pathlib import Path

import codegen
from dse_base.target import Target
from hil.setup import renode


def generator_version(graph: codegen.Graph, config: codegen.Config, target: Target) -> str:
    """Includes a digest of the C for this model, since a checkout changes between releases."""
    sources = codegen.generate(codegen.plan(graph, config, target=target))
    digest = hashlib.sha256("".join(sources.values()).encode())
    return f"{codegen.VERSION}+{digest.hexdigest()[:8]}"


def tool_versions(generator: str, compiler: str) -> dict[str, str]:
    packages = {"Optuna": "optuna", "Ray": "ray", "LiteRT": "ai-edge-litert"}
    return {
        "dse": version("mcu-dse"),
        "code generator": generator,
        "compiler": compiler,
        "Renode": _renode_version(),
        "Python": platform.python_version(),
    } | {name: version(package) for name, package in packages.items()}


def _renode_version() -> str:
    """Asking another Renode than ours for its version would take seconds."""
    found = renode.find()
    if found is None:
        return "none"
    return renode.VERSION if Path(found[0]).is_relative_to(renode.prefix()) else found[0]
