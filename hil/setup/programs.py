"""Asking a program that may not be there."""

import subprocess


def output_of(*command: str) -> str | None:
    """Returns None if it does not run, or fails."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return (done.stdout or done.stderr).strip() if done.returncode == 0 else None
