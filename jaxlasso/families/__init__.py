"""What `family=` takes besides the names of the built-in families."""

from jaxlasso.families.numeric import Custom

# A family enters itself in the table of names, and this is their order.
from jaxlasso.families import classes, cox  # noqa: F401  # isort: skip

__all__ = ["Custom"]
