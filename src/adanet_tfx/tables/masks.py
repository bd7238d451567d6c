"""Boolean Arrow arrays as NumPy masks. Their own `true_count` crashes pyarrow 10."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def mask(flags: pa.Array) -> NDArray[np.bool_]:
    """Null counts as false."""
    flags = flags.fill_null(False) if flags.null_count else flags
    return np.asarray(flags.to_numpy(zero_copy_only=False), bool)


def matches(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Returns which of `texts` match `pattern` from end to end."""
    return mask(pc.match_substring_regex(texts, f"^(?:{pattern})$"))
