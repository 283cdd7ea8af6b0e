"""The `samv` command: parsing and printing. It loads the library, and so TensorFlow, only to do work."""
