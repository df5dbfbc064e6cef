"""How results draw themselves. These modules know the result types only as annotations."""
