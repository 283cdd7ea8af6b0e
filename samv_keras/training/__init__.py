"""The recipe: the steps around `model.fit`, and the scikit-learn estimators that run them."""
