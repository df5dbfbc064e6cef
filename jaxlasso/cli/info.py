"""`jaxlasso info`."""

import os
import platform
import shutil
import subprocess
from argparse import Namespace
from importlib import metadata

import jax

import jaxlasso
from jaxlasso.runtime import store

PACKAGES = "jax", "jaxlib", "numpy", "scipy", "matplotlib", "narwhals", "pandas", "duckdb"


def info(arguments: Namespace) -> None:
    try:
        devices = jax.local_devices()
        found = ", ".join(f"{device.platform}:{device.id} ({device.device_kind})" for device in devices)
    except (AssertionError, RuntimeError) as error:  # JAX_PLATFORMS names one that does not start
        devices, found = [], f"none: JAX could not start. {error}"
    facts = {"jaxlasso": jaxlasso.__version__, "python": platform.python_version()}
    facts |= {name: metadata.version(name) for name in PACKAGES}
    facts |= {"system": platform.platform(), "devices": found, "cache": store.summary()}
    for name, fact in facts.items():
        print(f"{name:12}{fact}")
    if all(device.platform != "gpu" for device in devices) and (gpu := installed_gpu()):
        print(f"\nThis machine has a GPU that JAX cannot use: {gpu}.\n{remedy()}")


def installed_gpu() -> str | None:
    """What NVIDIA's driver says of the first card."""
    if not (program := shutil.which("nvidia-smi")):
        return None
    query = [program, "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout
    except OSError, subprocess.SubprocessError:
        return None
    return lines.splitlines()[0].replace(", ", ", driver ") if lines.strip() else None


def remedy() -> str:
    if not any(
        (each.name or "").replace("_", "-").startswith("jax-cuda") for each in metadata.distributions()
    ):
        return (
            'JAX\'s CUDA plugin is missing. Run: pip install "jax[cuda13]" (cuda12 for a driver before 580)'
        )
    for name in ("JAX_PLATFORMS", "CUDA_VISIBLE_DEVICES"):
        if name in os.environ:
            return f"{name} is set to {os.environ[name]!r}. Try again without it."
    return "JAX's CUDA plugin did not start. Check that it matches jaxlib's version and the driver's CUDA."
