"""What happens around `fit`: pre-training, early stopping and scores."""
