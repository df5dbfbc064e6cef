"""Pictures of results. Importing this loads Matplotlib, so results do it only when asked to plot."""

from jaxlasso.plot.coefficients import plot_bootstrap, plot_coefficients, plot_path

__all__ = ["plot_bootstrap", "plot_coefficients", "plot_path"]
