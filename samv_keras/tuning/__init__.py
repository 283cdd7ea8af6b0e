"""Hyperparameter search with KerasTuner: a HyperModel for its stock tuners, and `tune`."""
