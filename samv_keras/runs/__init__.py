"""The run folder: `train` writes one, and `load_run` reads it."""
