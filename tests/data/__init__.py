import json
from pathlib import Path

import numpy as np

import jaxlasso as jl


def reference(name):
    return json.loads(Path(__file__).with_name(f"{name}.json").read_text())


def family_data(name):
    """Prostate, or one of the synthetic 120 × 8 sets of glmnet_families.json, by its name or its family's."""
    if name == "prostate":
        return tuple(jl.datasets.prostate())
    data = reference("glmnet_families")["datasets"][
        {"cox": "cox_ties", "gaussian": "mgaussian"}.get(name, name)
    ]
    return np.array(data["x"]), np.array(data["y"])
