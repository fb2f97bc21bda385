"""Nothing of ours outlives us."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from hil.processes import run_command

OWNER = """
import subprocess, time
from hil.processes import Child, Scratch, Strays
child = Child(["sh", "-c", "sleep 600 & echo started; wait"], stdout=subprocess.PIPE)
child.process.stdout.readline()
strays = Strays([subprocess.Popen(["sleep", "600"]).pid])
scratch = Scratch("dse-test-")
print(scratch.path, flush=True)
time.sleep(600)
"""


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def await_end(processes):
    deadline = time.monotonic() + 120
    while any(map(alive, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_after_kill_9_no_child_grandchild_or_folder_is_left():
    with subprocess.Popen([sys.executable, "-c", OWNER], stdout=subprocess.PIPE) as owner:
        folder = Path(owner.stdout.readline().decode().strip())
        descendants = psutil.Process(owner.pid).children(recursive=True)
        assert (len(descendants), folder.is_dir()) == (6, True)
        owner.kill()
    await_end(descendants)
    assert not folder.exists()


def test_a_command_that_hangs_is_ended():
    assert run_command(["sleep", "600"], 0.1, os.environ, None) == (None, "")
