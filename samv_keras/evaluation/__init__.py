"""Estimates from rows that a model has not seen: cross-validation, comparison and explanation."""
