"""A simulated study with one target of each kind, and gaps in all of them."""

import numpy as np
import pandas as pd

TAGS = np.array(["ache", "=rash", "rare"])
VIEWS = {"rna": ["rna_0", "rna_1", "rna_2"], "lab": ["lab_0", "lab_1", "lab_2"]}


def make_study(rows=120, seed=0):
    """rna_0 raises the hazard, rna_1 gives the subtype, lab_0 and lab_1 give the tags, and lab_2 gives the dose."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 6))
    table = pd.DataFrame(x.round(3), columns=[*VIEWS["rna"], *VIEWS["lab"]])
    death, last_visit = 30 * rng.exponential(np.exp(-1.5 * x[:, 0])), rng.uniform(10, 90, rows)
    has_tag = np.column_stack([x[:, 3] > 0, x[:, 4] > 0.3, x[:, 3] + x[:, 4] > 1.5])
    labels = pd.DataFrame(
        {
            "OS_MONTHS": np.minimum(death, last_visit).round(1),
            "OS_STATUS": np.where(death < last_visit, 2, 1),
            "subtype": np.where(x[:, 1] + 0.5 * rng.normal(size=rows) > 0, "basal", "luminal"),
            "effects": [";".join(TAGS[row]) or ";" for row in has_tag],
            "dose (mg)": (50 + 10 * x[:, 5] + 4 * rng.normal(size=rows)).round(1),
        }
    )
    table.loc[rng.random(rows) < 0.1, VIEWS["lab"]] = np.nan
    table.insert(0, "id", [f"s{row}" for row in range(rows)])
    table.insert(1, "patient", [f"p{row // 2}" for row in range(rows)])
    return table.join(labels.mask(rng.random(labels.shape) < 0.1))


def views_of(table):
    return {name: table[columns] for name, columns in VIEWS.items()}


def outcome_of(table):
    return pd.DataFrame({"time": table["OS_MONTHS"], "event": table["OS_STATUS"] - 1})


def flags_of(table):
    return table["effects"].str.get_dummies(";")[TAGS].where(table["effects"].notna())
