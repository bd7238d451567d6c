"""Keeps Beam in the step's own process unless the user has named a runner."""

from collections.abc import Sequence

# Beam's default runner downloads a binary.
IN_PROCESS_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"


def defaults_for(given: Sequence[str]) -> list[str]:
    """Returns the arguments to put before `given`."""
    if any(argument.partition("=")[0] == "--runner" for argument in given):
        return []
    # Unless it is told of an image, TFX builds a source package for remote workers.
    return [f"--runner={IN_PROCESS_RUNNER}", "--sdk_container_image=unused"]
