"""Saved results that every later jaxlasso must open. `make.py` writes them."""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent


def recorded(result, name):
    """An attribute, or a dotted chain of them, as plain values."""
    for part in name.split("."):
        result = result[part] if isinstance(result, dict) else getattr(result, part)
    return np.asarray(result).tolist()
