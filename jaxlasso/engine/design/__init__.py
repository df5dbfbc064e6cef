"""From X to standardised problems: the designs that hold their columns, and the passes that make them."""
