"""What the paper gives: its sets, its grids of settings, and its Table 3."""

SETS = ("leaves", "yaleface", "reuters", "bbc", "cornell", "texas", "washington", "wisconsin")

# For each factorisation, the settings that validation rows choose among.
_DECADES = [0.001, 0.01, 0.1, 1.0]
_HUNDREDS = [50.0, 100.0, 200.0, 500.0, 1000.0]
GRIDS: dict[str, dict[str, list[float]]] = {
    "mvnmf": {},
    "multinmf": {"consensus_weight": _DECADES},
    "mvcc": {"consensus_weight": _HUNDREDS, "evenness": _HUNDREDS},
    "after_dics": {"overlap_weight": _DECADES, "sparsity_weight": _DECADES},
}

# The mean and the deviation of the test accuracy, in percent. None is illegible in our copy.
Cell = tuple[float, float] | None

_ROWS: dict[str, list[Cell]] = {
    "mvnmf": [(95, 0), (50, 2.5), (40.8, 1.2), (38, 1.5), (41, 1.8), (57.9, 1.8), (69.6, 2.2), (52.8, 1.4)],
    "multinmf": [(95, 0), (64.2, 4.2), (52.7, 0.2), (73.1, 0.2), (49.7, 7.7), (68.7, 3.4), (59.3, 2.6), (50.3, 3.5)],
    "mvcc": [(100, 0), (33.3, 6.9), (54.4, 1.9), None, (60.8, 5), (64.7, 5.5), (62.8, 3.8), (64.3, 2.7)],
    "after_dics": [(97.9, 2.5), (89.1, 3.2), (70.3, 4), (90.2, 2.4), None, (81.6, 4), None, (85.1, 4.5)],
    "max": [(100, 0), (90, 4.6), (71.2, 3.4), (80.5, 7.6), (71.3, 8.7), (74.7, 5.2), (67.5, 8.2), (86.2, 7.7)],
    "mean": [(100, 0), (90.6, 5.3), (71.2, 4.3), (83.3, 6.7), (70.9, 5.5), (76.6, 4), (70, 4.9), (84.8, 5.2)],
    "weighted_sum": [(100, 0), (92.9, 4.8), None, (87.2, 4.5), (72.5, 13), (76.3, 4.9), (66.9, 7.8), None],
    "attention": [(100, 0), None, (70, 5.2), (93.5, 2.4), (72.2, 4.9), None, (75, 6.1), (84, 5.2)],
}
TABLE_3 = {method: dict(zip(SETS, row, strict=True)) for method, row in _ROWS.items()}
