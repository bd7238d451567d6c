"""Settings for a process that is all ours: the command, or a pod."""

import gc
import os
import sys
import warnings
from collections.abc import Callable
from typing import NoReturn


def run(main: Callable[[], int]) -> NoReturn:
    """Exits with the status that `main` returns."""
    # Importing TFX and tracing make millions of objects that last. By default the collector would
    # look through them again and again, and once more on the way out.
    gc.set_threshold(200_000, 20, 20)
    # On some CPUs TensorFlow turns on oneDNN, whose ops ignore a candidate's share of the threads.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    status = main()
    gc.freeze()
    sys.exit(status)


def quieten_imports() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    warnings.filterwarnings("ignore", category=FutureWarning, module="google")
