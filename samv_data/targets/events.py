"""Which of two columns is the time and which the event, and which values mean that the event happened."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from samv_data.errors import InputError, quoted
from samv_data.labels import encode_labels
from samv_data.names import split_words
from samv_data.targets.base import LabelColumns

TIME_UNITS = {"day", "days", "week", "weeks", "month", "months", "year", "years"}
TIME_WORDS = {"time", "futime", "duration", "tenure", *TIME_UNITS}
STATUS_WORDS = {"event", "status", "fustat", "dead", "death", "died", "deceased", "observed", "relapse", "churn"}
# In a column with such a name, 1 may as well mean that there was no event.
INVERTED_WORDS = {"censored", "censor", "censoring", "cens", "cnsr", "alive", "living", "survived"}
YES_OR_NO = {"1": 1, "true": 1, "t": 1, "yes": 1, "y": 1, "0": 0, "false": 0, "f": 0, "no": 0, "n": 0}
OUTCOMES = {
    **dict.fromkeys(("dead", "deceased", "died", "death", "event", "failed", "failure"), 1),
    **dict.fromkeys(("relapse", "relapsed", "recurred", "recurrence", "progressed", "progression"), 1),
    **dict.fromkeys(("recurredprogressed", "churned"), 1),
    **dict.fromkeys(("alive", "living", "censored", "noevent", "diseasefree", "eventfree", "losttofollowup"), 0),
}
# The usual names of a study's outcomes, as lower-case words with spaces between them.
_ENDPOINT = r"(os|dfs|dfi|pfs|pfi|dss|rfs|efs|dmfs|ttp|ttt|surv|survival|(disease|progression|relapse|recurrence) free)"
_TIME = rf"({'|'.join(sorted(TIME_WORDS))})"
_ENDING = r"(death|event|progression|relapse|recurrence|metastasis|new tumou?r|last (follow ?up|contact|known alive))"
ENDPOINT_TIME = re.compile(
    rf"(.* )?({_ENDPOINT} (in )?{_TIME}|{_TIME} (to|until) {_ENDING}|{_ENDING} days to|follow ?up {_TIME}|futime)( .*)?"
)
ENDPOINT_STATUS = re.compile(
    rf"(.* )?({_ENDPOINT} (status|event|censor(ed)?|ind(icator)?)|vital status|cause of death|(date|year) of death"
    r"|death (date|cause|event)|fustat|new tumou?r event)( .*)?"
    r"|(.* )?(overall survival|(disease|progression|relapse|recurrence) free survival)|dead|died|deceased"
)
ENDPOINT_ALONE = re.compile(_ENDPOINT)  # Also the names of genes, and of an operating system.


def _phrase(name: Hashable) -> str:
    return " ".join(word.lower() for word in split_words(str(name)))


def _words(name: Hashable) -> set[str]:
    return set(_phrase(name).split())


def names_a_time(name: Hashable) -> bool:
    return bool(_words(name) & TIME_WORDS)


def names_a_status(name: Hashable) -> bool:
    return bool(_words(name) & (STATUS_WORDS | INVERTED_WORDS)) and not names_a_time(name)


def names_an_endpoint_time(name: Hashable) -> bool:
    return bool(ENDPOINT_TIME.fullmatch(_phrase(name)))


def endpoints_among(names: Sequence[str]) -> list[str]:
    """Those that name the time or the status of an endpoint. A bare "PFI" does so only beside "PFI.time"."""
    phrases = {name: _phrase(name) for name in names}
    times = [phrase for phrase in phrases.values() if ENDPOINT_TIME.fullmatch(phrase)]
    return [
        name
        for name, phrase in phrases.items()
        if phrase in times
        or ENDPOINT_STATUS.fullmatch(phrase)
        or (ENDPOINT_ALONE.fullmatch(phrase) and any(time.startswith(f"{phrase} ") for time in times))
    ]


def censoring_warning(names: Sequence[Hashable]) -> str:
    return (
        f"The label {quoted(names)} looks like a time to an event, and regression takes a censored time for the true"
        " one. For survival, name the two columns with --time and --event (task='survival')."
    )


def has_survival_names(columns: LabelColumns) -> bool:
    return len(columns) == 2 and any(map(names_a_time, columns)) and any(map(names_a_status, columns))


def looks_censored(columns: LabelColumns) -> bool:
    """Whether they are a time and a status, by their names or by their values."""
    if len(columns) != 2:
        return False
    time, status = sorted((pd.Series(column).dropna() for column in columns.values()), key=pd.Series.nunique)[::-1]
    times = pd.to_numeric(time, errors="coerce")
    is_flag = set(status) == {0, 1} or (has_survival_names(columns) and status.nunique() <= 3)
    return bool(is_flag and time.nunique() > 3 and (times >= 0).all())


def time_and_status(columns: LabelColumns) -> tuple[Hashable, Hashable]:
    """Their names: by what they are called, or else the one with more different values is the time."""
    if len(columns) != 2:
        raise InputError(
            f"Survival takes two columns, the time and the event, but received {len(columns)}. Name them with --time"
            " and --event, or pass a DataFrame with the columns 'time' and 'event'."
        )

    def likeness_to_time(name: Hashable) -> tuple[int, bool, int]:
        column = pd.Series(columns[name])
        return names_a_time(name) - names_a_status(name), column.dtype != bool, column.nunique()

    time, status = sorted(columns, key=likeness_to_time, reverse=True)
    return time, status


def read_events(name: Hashable, cells: np.ndarray, event_values: str | None = None) -> tuple[np.ndarray, str | None]:
    """1 for an event, 0 for a censored time and NaN for neither, and a note of which value is which.

    Args:
        event_values: The user's own answer: the value that means an event, or several with commas between them.
    """
    codes, values = encode_labels(cells)
    is_inverted = bool(_words(name) & INVERTED_WORDS)
    meanings = [_meaning(str(value), is_inverted) for value in values]
    if event_values is not None:
        meanings = [int(is_among(value, event_values)) for value in values]
    if None in meanings:
        example = values[-1]
        raise InputError(
            f"The column {name!r} holds {quoted(values)}. Which of them means that the event happened? Say so, as in"
            f" --event '{name}={example}', or pass True and False under the name 'event'."
        )
    is_event = np.array(meanings, bool)
    sides = [
        f"{quoted(values[chosen])} means {what}"
        for chosen, what in ((is_event, "that the event happened"), (~is_event, "that the time is censored"))
        if chosen.any()
    ]
    note = f"In the column {name!r}, {', and '.join(sides)}." if sides else None
    return np.array([*meanings, np.nan], "float64")[codes], note


def is_among(value: object, event_values: str) -> bool:
    return _spelling(str(value)) in map(_spelling, [event_values, *event_values.split(",")])


def _spelling(value: str) -> str:
    return re.sub(r"[\s_/]|(?<=[a-z])-|(?<=\d)\.0+$", "", value.lower())


def _meaning(value: str, is_inverted: bool) -> int | None:
    if coded := re.match(r"\s*([01])\s*:", value):  # As cBioPortal writes it.
        return int(coded[1])
    word = _spelling(value)
    return OUTCOMES.get(word, None if is_inverted else YES_OR_NO.get(word))
