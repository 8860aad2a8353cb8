"""Other processes, for what cannot be undone or seen within one."""

import multiprocessing
import os
import subprocess
import sys

import pytest


def run_python(*arguments, cwd=None, **environment):
    """What ``python ARGUMENTS`` prints. It must succeed."""
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def in_forked_child(function):
    """What `function` returns in a fork of this process. A hang is an error."""
    if not hasattr(os, "fork"):
        pytest.skip("this platform cannot fork")
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    child = context.Process(target=lambda: answers.put(function()), daemon=True)
    child.start()
    try:
        return answers.get(timeout=60)
    finally:
        child.kill()
        child.join()
