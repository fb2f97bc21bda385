import os

import pytest


def need(found, what):
    """Skips without a tool, except in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
