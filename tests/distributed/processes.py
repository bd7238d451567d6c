"""Worker processes on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys

from tests.engine.toy import REPOSITORY


def addresses(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [f"127.0.0.1:{one.getsockname()[1]}" for one in sockets]


def tf_config(workers, index):
    return json.dumps({"cluster": {"worker": workers}, "task": {"type": "worker", "index": index}})


@contextlib.contextmanager
def started(count, folder, *arguments):
    """Yields `count` processes of `python *arguments`. Each writes to `log-{index}` in `folder`."""
    workers, processes = addresses(count), []
    try:
        for index in range(count):
            env = {"PYTHONPATH": str(REPOSITORY), "TF_CONFIG": tf_config(workers, index)}
            with (folder / f"log-{index}").open("w") as log:
                command = [sys.executable, *map(str, arguments)]
                processes.append(
                    subprocess.Popen(command, env=os.environ | env, stdout=log, stderr=log)
                )
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def log(folder, index):
    return (folder / f"log-{index}").read_text()[-4000:]


def scenarios(folder, *names, workers=1, devices=1):
    return started(workers, folder, "-m", "tests.distributed.scenarios", folder, devices, *names)


def results(folder, *names, **size):
    """Runs scenarios to their end, and returns each worker's results."""
    with scenarios(folder, *names, **size) as processes:
        for index, process in enumerate(processes):
            assert process.wait(timeout=300) == 0, log(folder, index)
    return [json.loads((folder / f"results-{i}.json").read_text()) for i in range(len(processes))]
