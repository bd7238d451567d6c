"""Makes an earlier model the served one, and so the baseline, again."""

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines.root import Root


def roll_back(root: Root, *, to: int | None = None) -> list[int]:
    """Withdraws every version after `to`, by default only the served one, and returns them."""
    with root.locked():
        earlier = root.versions()[:-1]
        if not earlier:
            raise InputError(f"{root.serving} holds no earlier model to go back to.")
        to = earlier[-1] if to is None else to
        if to not in earlier:
            choices = ", ".join(map(str, earlier))
            raise InputError(f"Cannot go back to version {to}. The earlier ones are {choices}.")
        later = [version for version in root.versions() if version > to]
        root.withdrawn.mkdir(exist_ok=True)
        for version in later:  # oldest first, so that the served model changes only once
            (root.serving / str(version)).rename(root.withdrawn / str(version))
        return later
