from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.tools import need

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real models and the ruler, which lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    need((folder / "models").is_dir(), "the real models and the ruler in ../shared")
    return folder
