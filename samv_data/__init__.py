"""Reading, joining, splitting and describing multi-view data. It imports neither Keras nor TensorFlow."""
