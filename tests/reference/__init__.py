"""Independent answers, in NumPy and an outside QP solver. Nothing here imports jaxlasso."""
