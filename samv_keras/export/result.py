"""What an export's check measured."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Export:
    """A written file, and how far its predictions are from the model's, with and without absent views.

    The differences are in probabilities or, in regression, in standard deviations of the target.

    Attributes:
        path: The file. The object itself can be used as a path too.
        size: In bytes.
        rows: The number that it was checked on.
        largest_difference: In any probability of any row.
        mean_difference: The mean over rows of each row's largest.
        agreement: The share of rows with the model's class. None in regression, and for a model of your own.
        accuracy_change: The export's accuracy minus the model's, on the rows as given. None without classes.
    """

    path: Path
    size: int
    rows: int
    largest_difference: float
    mean_difference: float
    agreement: float | None
    accuracy_change: float | None

    def __fspath__(self) -> str:
        return str(self.path)
