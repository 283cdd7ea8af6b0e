"""Telling the files that this package writes, which often lie beside the data, and are never views."""

import re
from pathlib import Path

FOLDER_RECORDS = ("run.json", "comparison.json", "search.json")
FOLD_KEYS = r"id,(group,)?(repeat,fold,)?"
HEADERS = re.compile(
    rf"{FOLD_KEYS}(label,)?prediction,\"?probability_.*"  # Predicted classes.
    rf"|{FOLD_KEYS}true_(?P<target>[^,]+),(.*,)?(?P=target)(,.*)?"  # Predicted numbers beside the true ones.
    rf"|{FOLD_KEYS}(time,event,)?risk,survival_[\d.e+-]+(,.*)?"  # Risks and curves.
    rf"|{FOLD_KEYS}\"?(true_.*,\"?)?prediction_(?P<label>[^,]+),(.*,)?\"?probability_(?P=label)(,.*)?"  # Labels.
    # One of several targets, in columns that begin with its name.
    r"|id,(.*,)?(?P<name>\w+)_(prediction,(?P=name)_probability_|risk,(?P=name)_survival_).*"
    r"|view,(feature,rank|feature,class,direction|attention,worth),.*"  # Explanations and markers.
)
# These have headers that data could have too, so the file's name must agree.
HEADER_START_BY_NAME = {
    "(.*[_ .-])?(preds?|predictions?|predicted)([_ .-].*)?": "id,",
    "attention": "hop,",
    "attention_by_class": "class,",
    "history": "epoch,",
}
MAX_HEADER_BYTES = 2**16


def is_own_output(path: Path) -> bool:
    """Whether this is the folder of a run, a comparison or a search, or a CSV file of predictions or explanations."""
    if path.is_dir():
        return any((path / record).is_file() for record in FOLDER_RECORDS)
    if path.suffix != ".csv":
        return False
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        line = file.readline(MAX_HEADER_BYTES)
    if HEADERS.fullmatch(line.rstrip()):
        return True
    has_our_line_end = line.endswith("\r\n")
    return has_our_line_end and any(
        re.fullmatch(name, path.stem) and line.startswith(start) for name, start in HEADER_START_BY_NAME.items()
    )
