"""All that is decided before a run trains: its data, its options, and which rows train and are tested."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from samv_data.dataset import MultiViewData, conform_to_schema
from samv_data.errors import InputError
from samv_data.files import PathLike, reading_stored
from samv_data.folds import CrossValidation, Fold, draw_folds, draw_split, given_split, parse_cv, prepare_for_splitting
from samv_data.identity import DIGEST_KEY, identity
from samv_data.readers import load_views
from samv_keras.model.config import Config
from samv_keras.runs import folder as files
from samv_keras.runs.run import Run, is_data_of

DataArgument = MultiViewData | PathLike | Sequence[PathLike]


@dataclass(frozen=True, eq=False)
class RunSetup:
    """What to train, and on which rows.

    Attributes:
        split: The final model's rows. With `cv`, it has validation or test rows only if the data names them.
        cv: The numbers of folds and of repeats, or None.
        folds: Those of the cross-validation. Empty without one.
        provenance: What run.json needs in order to read the data again.
    """

    data: MultiViewData
    preset: str | None
    config: Config
    split: Fold
    cv: tuple[int, int] | None
    folds: list[Fold]
    provenance: dict[str, Any]


def set_up_run(
    data: DataArgument | None, preset: str | None, cv: CrossValidation | None, options: Mapping[str, Any]
) -> RunSetup:
    config = Config.of(preset, **options).with_fixed_seed()
    folds_and_repeats = None if cv is None else parse_cv(cv)
    loaded = data if isinstance(data, MultiViewData) else load_views(data)  # type: ignore[arg-type]
    prepared = _prepared(loaded)
    split, folds = _draw_rows(prepared, folds_and_repeats, config.seed or 0)
    return RunSetup(prepared, preset, config, split, folds_and_repeats, folds, provenance(loaded))


def set_up_run_like(
    earlier: Run, data: DataArgument | None, preset: str | None, cv: CrossValidation | None, options: Mapping[str, Any]
) -> RunSetup:
    """A run with the earlier one's options and schema. With no data it repeats that run, on its own data."""
    if preset:
        raise InputError("A run that is like another takes its options, and so no preset. Single options may change.")
    config = earlier.model.config.with_options(**options).with_fixed_seed()
    if data is None:
        cv = earlier.record.get("cv") if cv is None else cv
        loaded, conforms = earlier.own_data(), earlier.record.get("like", False)
        if loaded is None:
            raise InputError(f"The data of {earlier.path} has moved or changed, or came from no file. Name the data.")
    else:
        loaded, conforms = data if isinstance(data, MultiViewData) else earlier.read(data), True
    folds_and_repeats = None if cv is None else parse_cv(cv)
    prepared = _prepared(conform_to_schema(loaded, earlier.model.schema) if conforms else loaded)

    seed = config.seed or 0
    same_cv = earlier.record.get("cv") == (folds_and_repeats and list(folds_and_repeats))
    if same_cv and seed == earlier.model.config.seed and is_data_of(earlier, loaded):
        split, folds = _stored_rows(earlier, prepared, folds_and_repeats, seed)
    else:
        split, folds = _draw_rows(prepared, folds_and_repeats, seed)
    return RunSetup(
        prepared, earlier.record["preset"], config, split, folds_and_repeats, folds, provenance(loaded, conforms)
    )


def provenance(data: MultiViewData, conforms: bool = False) -> dict[str, Any]:
    """`conforms` says that the data was put into an earlier run's schema."""
    described = identity(data)
    source = data.source and data.source.to_dict()
    return {"like": conforms, "source": source, "digest": described[DIGEST_KEY], "data": described}


def _prepared(data: MultiViewData) -> MultiViewData:
    data.task.only_target("A run")
    return prepare_for_splitting(data)


def _draw_rows(
    data: MultiViewData, cv: tuple[int, int] | None, seed: int, legacy: bool = False
) -> tuple[Fold, list[Fold]]:
    if cv is None:
        return draw_split(data, seed), []
    return given_split(data, seed), draw_folds(data, *cv, seed, legacy)


def _stored_rows(run: Run, data: MultiViewData, cv: tuple[int, int] | None, seed: int) -> tuple[Fold, list[Fold]]:
    """The run's own split and folds. What it did not store is drawn as its format drew it."""
    split, folds = _draw_rows(data, cv, seed, legacy=run.record["format_version"] < 3)
    if (table := files.read_split(run.path, run.record)) is not None:
        split = Fold.from_parts(table["part"].to_numpy(), seed)
    if (path := run.path / files.FOLDS).exists():
        with reading_stored(path, files.IF_DAMAGED):
            folds = [Fold.from_dict(fold, len(data)) for fold in json.loads(path.read_bytes())]
    return split, folds
