"""Folds and resamples: how their rows are drawn, and how fits are scored on the rows left out."""
