"""Frees the space of old runs. Their records, which are small, stay for `history`."""

from adanet_tfx.pipelines import history
from adanet_tfx.pipelines.root import Root, numbered


def prune(root: Root, *, keep_runs: int) -> None:
    """Spares the last `keep_runs` runs, the served model, the one before it, and the anchor."""
    numbers = root.run_numbers()
    versions = root.versions()
    needed = {*numbers[-keep_runs:], *versions[-2:], root.anchor_version()}
    for number in set(numbers) - needed:
        if number in versions:  # renamed first, so that a kill leaves no half of a version
            root.staging.rmtree(missing_ok=True)
            (root.serving / str(number)).rename(root.staging).rmtree()
        for entry in root.folder(number).iterdir():
            if entry.is_dir():
                entry.rmtree()
            elif entry.name != history.FILE_NAME:
                entry.unlink()

    # TFX names an artifact `node/output/execution`, and keeps scratch files under `node/.system`.
    for node in root.artifacts.iterdir() if root.artifacts.exists() else ():
        scratch = node / ".system" / "executor_execution"
        for output in [*node.iterdir(), scratch] if node.is_dir() else ():
            executions = [output / str(number) for number in numbered(output)]
            if root.is_local:  # numbers start again from 1 with a new metadata store
                executions.sort(key=lambda folder: folder.stat().mtime)
            for folder in executions[:-keep_runs]:
                folder.rmtree()
    for file in sorted(root.logs.iterdir())[:-keep_runs] if root.logs.exists() else ():
        file.unlink()
