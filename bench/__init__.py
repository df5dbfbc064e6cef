"""Side-by-side timings of jaxlasso and its peers. Run `python -m bench --help`."""
