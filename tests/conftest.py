import gc
import os
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from experiments import figures
from tests.tools import need

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # as the command does
# OpenBLAS's idle threads would spin on the other worker's core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="keep figures in docs/figures.json")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = Counter()
    for item in items:
        if (sweep := item.get_closest_marker("sweep")) and not item.get_closest_marker("slow"):
            if seen[item.function] % sweep.kwargs["every"]:
                item.add_marker(pytest.mark.slow)
            seen[item.function] += 1


@pytest.fixture
def figure(request):
    """Takes a row that a test has measured for a table of the docs."""

    def take(section, key, row):
        print(f"{section}: {row}")
        if request.config.getoption("--record"):
            figures.record(section, {key: row})

    return take


@pytest.fixture(scope="session")
def shared():
    """The folder of real models and the ruler, which lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    need((folder / "models").is_dir(), "the real models and the ruler in ../shared")
    return folder
