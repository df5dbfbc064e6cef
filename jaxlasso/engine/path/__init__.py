"""From standardised problems to certified fits along a grid of penalties."""
