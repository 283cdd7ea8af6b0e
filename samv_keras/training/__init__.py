"""What happens around `fit`: pre-training, distillation, early stopping, calibration and scores."""
