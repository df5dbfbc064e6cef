"""Choosing the penalty, and choosing between estimators."""
