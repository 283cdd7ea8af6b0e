"""Test accuracy of the defaults on 13 public sets, beside a tuned scikit-learn pipeline."""
