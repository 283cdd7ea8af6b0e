"""Test accuracy of the defaults on 13 public sets, beside a tuned scikit-learn pipeline."""

SET_NAMES = [
    "leaves",
    "yaleface",
    "reuters",
    "bbc",
    "cornell",
    "texas",
    "washington",
    "wisconsin",
    "handwritten",
    "scene15",
    "pie",
    "leaves100",
    "rosmap",
]
