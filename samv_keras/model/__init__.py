"""The config, the network, the model class and its `fit`."""
