import gc
import os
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
os.environ.setdefault(
    "OPENBLAS_NUM_THREADS", "1"
)  # Its idle threads spin on the other worker's core.


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="keep figures in docs/figures.json")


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
