"""What a name suggests. Structure decides first; a name only chooses among the layouts that the structure allows."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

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
    # The rest are about tables with a row for each feature, or for each value.
    "feature key": r"(.* )?(symbols?|id ref|stable id|otus?|asvs?|clade|tax(on|a|onomy)|transcripts?|peptides?|cpgs?"
    r"|mi ?rnas?|probe ?sets?|composite element ref|hybridization ref|pathways?|analytes?|(bio)?markers?|compounds?)"
    r"( ?(ids?|names?))?",
    "feature detail": r"(.* )?(ids?|chr|chrom|chromosome|start|end|stop|strand|length|width|pos|position|coordinate"
    r"|entrez[a-z]*|geneid|taxid|cytoband|description|mz|m z|rt|retention time|gc|total|sum|mean|average)",
    "measurement": r"(.* )?(intensity|intensities|counts?|peptides|coverage|tpm|fpkm|rpkm|abundances?|area|signal"
    r"|detection|p ?val(ue)?|lfq|i ?baq|ratio)( .*)?",
    "sample": r"(samples?|specimen|cell|barcode|obs) ?(ids?|names?)?|id",
    "value": r"values?|measurements?|expression|abundance|counts?|intensity|concentration|level|result",
    "occasion": r"(.* )?(visit|time(point)?|date|day|week|month|year|session|trial"
    r"|rep(licate)?|run|wave|condition)s?( .*)?",
    "view": r"views?|assays?|modality|modalities|omics?|layers?|blocks?|data ?type|platform",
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


@lru_cache(maxsize=4096)
def suggests(kind: str, name: str) -> bool:
    """Whether `name` is one of the `USUAL_NAMES` of `kind`. In a path such as "meta/ids", only the last step counts."""
    last_step = name.rsplit("/", 1)[-1]
    normalized = " ".join(word.lower() for word in split_words(last_step) if not word.isdigit())
    return bool(re.fullmatch(USUAL_NAMES[kind], normalized))


def suggests_features(name: str) -> bool:
    """Whether `name` is usual for a column that holds the names of features."""
    return suggests("feature", name) or suggests("feature key", name)


def common_start(names: list[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071  These are no paths, so letter by letter is right.


def numbered_repeats(names: Iterable[str]) -> list[str]:
    """The names, with #2, #3, ... after those that repeat an earlier one."""
    counts: Counter[str] = Counter()
    unique_names = []
    for name in names:
        counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name}#{counts[name]}")
    return unique_names


def suggests_role(name: str) -> bool:
    """Whether `name` is usual for the labels, the ids, the groups or the split."""
    return any(suggests(role, name) for role in ROLES)
