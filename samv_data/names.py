"""What a name suggests. Structure decides first; a name only chooses among the layouts that the structure allows."""

import re

ROLES = ("label", "id", "group", "split")

# For each kind of thing, its usual names: in lower case, with spaces between words, and without numbers.
USUAL_NAMES = {
    "label": r"(true|class)? ?(y|labels?|class(es)?|targets?|gt|gnd|truth|ground ?truth|outcomes?|response)",
    "id": r"(samples?|examples?|rows?|obs|records?|specimen) ?(ids?|names?)?|(.* )?ids?|index|barcodes?|unnamed",
    "record number": r"mrn|ssn|index( level)?|level|unnamed|(row|record|case|account|serial|order) ?(no|nr|num|number)",
    "group": r"(groups?|patients?|subjects?|donors?|participants?) ?(ids?)?",
    "split": r"splits?|partition|sets?|subset|parts?|folds?",
    "mask": r"(.* )?(masks?|present|presence|observed|available|missing|absent|miss|ind|indicators?)( .*)?",
    "feature": r"(.* )?(feat(ure)?|gene|probe|protein|metabolite|var(iable)?|column|term)s? ?(names?|ids?)?",
    "annotation": r"(sample )?(meta ?(data)?|annotations?|info|samples|sheet)",
}

# The usual spellings of each part of a split.
PART_OF_SPELLING = {
    **dict.fromkeys(("train", "training", "tr", "trn"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "te", "tst"), "test"),
}


def split_words(name: str) -> list[str]:
    """The words and numbers in a name: "sampleID_2" gives sample, ID and 2."""
    return re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name)


def suggests(kind: str, name: str) -> bool:
    """Whether `name` is one of the `USUAL_NAMES` of `kind`. In a path such as "meta/ids", only the last step counts."""
    last_step = name.rsplit("/", 1)[-1]
    normalized = " ".join(word.lower() for word in split_words(last_step) if not word.isdigit())
    return bool(re.fullmatch(USUAL_NAMES[kind], normalized))


def suggests_role(name: str) -> bool:
    """Whether `name` is usual for the labels, the ids, the groups or the split."""
    return any(suggests(role, name) for role in ROLES)
