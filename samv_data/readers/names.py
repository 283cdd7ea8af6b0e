"""What a name suggests. Structure decides first; a name only chooses among readings that the structure allows."""

import re

_WORDS = {
    "label": r"(true|class)? ?(y|labels?|class(es)?|targets?|gt|gnd|truth|ground ?truth|outcomes?|response)",
    "id": r"(samples?|examples?|rows?|obs|records?|specimen) ?(ids?|names?)?|(.* )?ids?|index|barcodes?|unnamed",
    "group": r"(groups?|patients?|subjects?|donors?|participants?) ?(ids?)?",
    "split": r"splits?|partition|sets?|subset|parts?|folds?",
    "mask": r"(.* )?(masks?|present|presence|observed|available|missing|absent|miss|ind|indicators?)( .*)?",
    "feature": r"(.* )?(feat(ure)?|gene|probe|protein|metabolite|var(iable)?|column|term)s? ?(names?|ids?)?",
    "annotation": r"(sample )?(meta ?(data)?|annotations?|info|samples|sheet)",
}

PARTS = {
    **dict.fromkeys(("train", "training", "tr", "trn"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "te", "tst"), "test"),
}


def words(name: str) -> list[str]:
    """ "sampleID_2" gives sample, ID and 2."""
    return re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name)


def suggests(kind: str, name: str) -> bool:
    """Whether the last step of a path such as "meta/sample_ids", less its numbers, is a usual name for that kind."""
    plain = " ".join(word.lower() for word in words(name.rsplit("/", 1)[-1]) if not word.isdigit())
    return bool(re.fullmatch(_WORDS[kind], plain))


def suggests_role(name: str) -> bool:
    return any(suggests(kind, name) for kind in ("label", "id", "group", "split"))
