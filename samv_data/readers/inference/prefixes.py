"""The views that the prefixes of a wide table's columns show."""

import re
from collections import defaultdict
from collections.abc import Sequence

from samv_data.names import common_start
from samv_data.readers.patterns import WILDCARD, ColumnFinder

# Tried in turn: "rna__a_1" or "rna:a", then "rna_a", then "rna12".
PREFIX_PATTERNS = [re.compile(pattern) for pattern in (r"(.+?)(?:__|::?|\|)", r"(.+?)[_./ -]", r"(\D+)\d")]
MAX_PREFIXES = 32
OTHER_VIEW = "other"  # It gets the columns that share no prefix.


def group_by_prefix(names: Sequence[str]) -> dict[str, list[str]]:
    """Empty unless two or more prefixes each have several columns, and between them most of the table."""
    for pattern in PREFIX_PATTERNS:
        names_by_prefix = defaultdict(list)
        for name in names:
            match = pattern.match(name)
            if match and match[1] != OTHER_VIEW:
                names_by_prefix[match[1]].append(name)
        groups = {prefix: members for prefix, members in names_by_prefix.items() if len(members) > 1}
        grouped = {name for members in groups.values() for name in members}
        if 2 <= len(groups) <= MAX_PREFIXES and len(grouped) > len(names) / 2:
            if len(grouped) < len(names):
                groups[OTHER_VIEW] = [name for name in names if name not in grouped]
            return groups
    return {}


def as_patterns(names: list[str], finder: ColumnFinder) -> list[str]:
    """One pattern such as "rna_*", if it picks these columns and no others. Otherwise their names."""
    start = common_start(names).rstrip("0123456789")
    is_exact = len(names) > 1 and start and not WILDCARD.search(start) and len(finder.find(f"{start}*")) == len(names)
    return [f"{start}*"] if is_exact else names
