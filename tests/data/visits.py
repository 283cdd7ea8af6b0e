"""A table of clinic visits with a column of every type."""

import numpy as np
import pandas as pd

WORDS = ["patient", "reports", "mild", "since", "last", "visit", "with", "some", "was", "seen", "today", "again"]


def visits(rows=60, seed=0):
    """The label is whether the note mentions a fever. `stamp` covers ten minutes, in seconds since 1970."""
    rng = np.random.default_rng(seed)
    is_ill = rng.permutation(rows) % 2 == 0
    notes = [" ".join([*rng.choice(WORDS, 8), "fever" if ill else "rested"]) for ill in is_ill]
    return pd.DataFrame(
        {
            "age": rng.normal(50, 10, rows).round(1),
            "name": [f"Person{seed} Surname{row}" for row in range(rows)],
            "site": rng.choice(["north", "south", "east"], rows),
            "seen": pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.permutation(rows) * 211, "h"),
            "note": notes,
            "stamp": 1_700_000_000 + rng.integers(600, size=rows),
            "label": np.where(is_ill, "ill", "well"),
        }
    )


def noise(rows=200, seed=0):
    """Four columns that say nothing about the label."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 4)).round(4), columns=list("abcd"))
    return table.assign(label=np.array(["ill", "well"])[rng.permutation(rows) % 2])
