"""The teacher that the default recipe distils: a stack of several kinds of model. It needs no Keras."""
