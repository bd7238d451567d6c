"""TFX names in the narrower alphabet that KFP accepts."""

import hashlib
import re


def kfp_name(name: str) -> str:
    """Returns `name` if it is a short DNS label, else a label that no other name maps to."""
    label = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:40].rstrip("-")
    if label == name:
        return name
    return f"{label or 'pipeline'}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"
