"""The versions that a run records."""

import hashlib
import platform
from importlib.metadata import version

import codegen


def generator_version(graph: codegen.Graph, config: codegen.Config) -> str:
    """With a digest of what it writes for this model, since a checkout changes between releases."""
    sources = codegen.generate(codegen.plan(graph, config))
    digest = hashlib.sha256("".join(sources.values()).encode())
    return f"{codegen.VERSION}+{digest.hexdigest()[:8]}"


def tool_versions(generator: str, compiler: str) -> dict[str, str]:
    packages = {"Optuna": "optuna", "Ray": "ray", "LiteRT": "ai-edge-litert"}
    return {
        "dse": version("mcu-dse"),
        "code generator": generator,
        "compiler": compiler,
        "Python": platform.python_version(),
    } | {name: version(package) for name, package in packages.items()}
