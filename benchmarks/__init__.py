"""What produces the figures in docs/. `make bench` runs it all."""
