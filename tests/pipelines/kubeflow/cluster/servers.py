"""Real servers as child processes, on loopback only."""

import contextlib
import socket
import subprocess
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[4]


def tool(path):
    found = REPOSITORY / ".tools" / path
    if not found.exists():
        pytest.fail(f"{found} is missing. `make test-cluster` installs it.", pytrace=False)
    return str(found)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, what, *, seconds=180):
    """Returns `condition()` once it is true. A refused connection counts as not yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if result := condition():
                return result
        time.sleep(0.2)
    pytest.fail(f"Gave up waiting for {what}.")


@contextlib.contextmanager
def serving(program, arguments, *, folder, ready=lambda: True):
    log = folder / f"{program}.log"
    with log.open("w") as output:
        command = [tool(f"cluster/bin/{program}"), *arguments]
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, cwd=folder)
    try:
        until(lambda: process.poll() is not None or ready(), f"{program}; see {log}")
        assert process.poll() is None, log.read_text()
        yield
    finally:
        process.kill()
        process.wait()
