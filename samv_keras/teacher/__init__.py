"""The teacher that the default recipe distils: a stack of kernel ridge regressions, in NumPy and SciPy alone."""
