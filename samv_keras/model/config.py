"""Every option, declared once. The docstrings of the two configs become docs/reference/options.md."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeAlias, TypedDict, TypeVar

import keras

from samv_data import checks
from samv_data.errors import InputError, unknown_name
from samv_data.kinds import KINDS
from samv_keras.heads.base import ClassWeight, Threshold
from samv_keras.layers.fusions import FUSIONS
from samv_keras.layers.scaling import SCALINGS
from samv_keras.model import options as check
from samv_keras.model.options import OTHER_VIEWS, SAME_AS_DEFAULT, Option, option
from samv_keras.model.presets import PRESETS
from samv_keras.model.schedules import SCHEDULES

Value = TypeVar("Value")
PerView: TypeAlias = Value | Mapping[str, Value]  # One value for all views, or a dict by view.
LayerChoice: TypeAlias = str | keras.layers.Layer | type[keras.layers.Layer]

PRECISIONS = ("float32", "mixed_float16", "mixed_bfloat16")
TEACHER_OPTIONS = ("kernel_width", "kernel_whitening", "kernel_distance", "kernel_ridge", "teacher_members")

ENCODER_UNITS = (256, 128)
HEAD_UNITS = 256
# Many rows can teach how the views act together, which only the head can follow. It then gets more of the weights.
MANY_ROWS = 3000
ENCODER_UNITS_FOR_MANY_ROWS = (128, 64)
HEAD_UNITS_FOR_MANY_ROWS = 768
# With more views, the default network is narrower and has fewer hops. It is then as accurate in under half the time.
MANY_VIEWS = 16
ENCODER_UNITS_FOR_MANY_VIEWS = (64, 64)
HOPS_FOR_MANY_VIEWS = 8


def _fusions_that_take(argument: str) -> tuple[str, list[str]]:
    return "fusion", [name for name, layer in FUSIONS.items() if argument in inspect.signature(layer).parameters]


def _check_teachers(name: str, value: object) -> tuple[dict[str, Any], ...]:
    if not (isinstance(value, list | tuple) and value and all(isinstance(teacher, Mapping) for teacher in value)):
        raise InputError(
            f'Expected a list such as [{{"weight": 2}}, {{"kernel_width": 3}}] for {name}, but received {value!r}.'
        )
    checks_by_key = {"weight": check.positive_number} | {key: OPTIONS[key].check for key in TEACHER_OPTIONS}
    for key in {key for teacher in value for key in teacher} - checks_by_key.keys():
        raise unknown_name(f"key in {name}", key, checks_by_key)
    return tuple({key: checks_by_key[key](f"{key} in {name}", item) for key, item in each.items()} for each in value)


@dataclass(frozen=True)
class NetworkConfig:
    """The options that `build_model` and `model.fit` read: the network, its optimizer and its batches.

    Distillation reads them too, but uses no dropout, and multiplies the learning rate and the batch size.

    Attributes:
        view_kind: Reads a view as a "table", "sequence", "tokens" or "image", where its shape suggests another kind.
            New rows are then read in the same way, with columns matched by position.
        encoder: "dense" for a table, "convolutional" or "transformer" for other kinds of view, or your own
            `keras.Model`. Yours must be one that Keras can save, and returns (batch, any width). Dropout and a linear
            layer then bring that to the common width. For a sequence it must accept any number of steps, and padding
            changes its output if it ignores the mask. An absent view reaches it as zeros, which batch normalisation
            does count. Each fold and trial trains a copy of your weights, found at `model.encoder_of(view).model`. A
            saved model holds only the trained copy, so `like=` and `explain(cv=...)` need the encoder to be passed
            again. A search or a comparison recognises it by its layers alone, so use a new folder for other weights.
        encoder_units: The widths of each encoder's dense layers. All views must end in the same width. None means (256,
            128), but (64, 64) with more than 16 views, and else (128, 64) for tables with over 3,000 training rows.
        scaling: "standard", "counts", "log_cpm" or "none", as docs/guides/model.md describes. "auto" chooses "log_cpm"
            for at least 50 columns of counts if a quarter or more of the cells are above zero, the columns' means
            differ tenfold, the rows' totals vary by a tenth, and the variances exceed the means.
        select_features: Uses only this many columns of a view, those with the highest F statistic on the training rows,
            and all categorical ones. The model still takes every column as input. None uses all.
        robust_scaling: Treats two kinds of column before their z-scores. One whose tail is over ten times as long as
            its other tail gets a logarithm. Outliers are clipped to just outside the other values, if they more than
            double the standard deviation. An outlier lies over 15 median absolute deviations from the median, or over
            three times the central 90% range outside that range.
        bins: Also encodes each number over this many quantile bins, and lets the teacher's boosted trees read the view.
            None means 48 for mixed tables, and otherwise 0 or 6. A table is mixed if it has categories or dates, if
            a quarter of its columns have at most 12 values, or if its columns' standard deviations differ twentyfold.
            With at least 500 training rows, all views of up to 100 columns get bins, provided that half of their
            columns are in mixed tables, and that those views' columns times the outputs are at most 600. Failing that,
            data with 3,001 to 50,000 rows, up to 300 columns and up to 30 outputs gets 6 bins in every view. With no
            view above 6, the teacher's trees are simpler.
        second_scaling: Gives each encoder its view twice, in its usual scaling and in Pareto scaling.
        linear_path: Adds a linear skip connection around each encoder and around the head.
        fusion: How the views are combined: "attention", another of the names in docs/guides/model.md, or your own
            layer. Its `call(z, mask)` receives the codes (batch, views, width), with zeros for absent views, and a
            boolean mask (batch, views), in which a row may be all False. It returns (batch, rows, width). If `call`
            takes `return_attention_scores`, it also returns weights (batch, rows, views). A class is constructed with
            those of `attention_units`, `hops`, `penalty` and `dropout` that it accepts. For other arguments, pass an
            instance, which is copied through its config.
        attention_units: The width of the hidden layer that scores the views. It is the paper's d_s.
        hops: The number of sets of attention weights, the paper's d_c. None means one per view, or 8 with more than 16
            views and the default `encoder_units`.
        penalty: The weight of the penalty that pushes the hops toward different views. It is the paper's lambda.
        trust: Estimates whether each view of a sample is sound, and turns the attention away from one that is not. See
            docs/guides/trust.md.
        head: "diversity", which is `DiversityHead`, or your own layer. Yours takes the fusion's output, and returns
            logits, probabilities, or one standardised number per target. A class is constructed with the number of
            outputs, and with those of `units`, `dropout`, `linear_path` and `activation` (None) that it accepts. An
            instance works too.
        head_units: The width of the head's hidden layer. None means 256, or 768 where many rows chose `encoder_units`.
        dropout: The dropout rate after every hidden layer of the encoders and the head.
        drop_views: In `fit`, also drops whole views at the rate `dropout`. A sample never loses all of them.
        drop_counts: Training on the labels drops single cells of views with the "counts" scaling, such as words, at the
            rate `dropout`.
        learning_rate: Adam's learning rate, before any schedule changes it.
        schedule: How the learning rate changes. "constant" keeps it. "exponential" multiplies it by `decay_rate` over
            every `decay_epochs`. "cosine" raises it for `warmup_epochs`, and then lowers it over `decay_epochs` to
            `decay_rate` times its peak. "plateau" multiplies it by `decay_rate` after `plateau_epochs` without a lower
            validation loss, or training loss if there is none. A schedule continues across calls of `fit` and across
            saving, and works beside `ReduceLROnPlateau`. Compiling with your own optimizer removes it.
        decay_epochs: The length of the "exponential" or "cosine" decay.
        decay_rate: The factor by which a schedule lowers the learning rate.
        warmup_epochs: The length of the "cosine" schedule's warm-up.
        plateau_epochs: How long the "plateau" schedule waits for an improvement.
        batch_size: The batch size, unless `fit` is given its own.
        precision: "float32", "mixed_float16" or "mixed_bfloat16". None follows Keras's global policy.
        seed: Determines the initial weights, the dropout and the order of the batches. None draws one, which
            `keras.utils.set_random_seed` makes repeatable. `train` then uses 0. The estimators call it `random_state`.
    """

    view_kind: PerView[str] = option("auto", check.one_of(("auto", *KINDS)), per_view=True, recompiles=True)
    encoder: PerView[str | keras.Model] = option(
        "auto", check.encoder, per_view=True, recompiles=True, takes_layer=True
    )
    encoder_units: PerView[Sequence[int] | int | None] = option(
        None, check.widths_or_none, per_view=True, recompiles=True, shapes_pretraining=True
    )
    scaling: PerView[str] = option(
        "auto", check.one_of(("auto", *SCALINGS)), per_view=True, recompiles=True, shapes_pretraining=True
    )
    select_features: PerView[int | None] = option(None, check.integer_or_none, per_view=True, shapes_pretraining=True)
    robust_scaling: bool = option(
        True, checks.boolean, recompiles=True, shapes_pretraining=True, value_in_old_files=False
    )
    bins: PerView[int | None] = option(
        None, check.count_or_none, per_view=True, recompiles=True, shapes_pretraining=True, value_in_old_files=0
    )
    second_scaling: bool = option(True, checks.boolean, recompiles=True, shapes_pretraining=True)
    linear_path: bool = option(True, checks.boolean, recompiles=True, shapes_pretraining=True)

    fusion: LayerChoice = option("attention", check.name_or_layer(FUSIONS), recompiles=True, takes_layer=True)
    # A search gives every trial the widest layer, with its spare units at zero, so this one does not recompile.
    attention_units: int = option(64, checks.integer, used_when=_fusions_that_take("attention_units"))
    hops: int | None = option(None, checks.integer, recompiles=True, used_when=_fusions_that_take("hops"))
    penalty: float = option(1e-4, checks.number, recompiles=True, used_when=_fusions_that_take("penalty"))
    trust: bool = option(
        True, checks.boolean, recompiles=True, used_when=("fusion", ["attention"]), value_in_old_files=False
    )

    head: LayerChoice = option("diversity", check.name_or_layer(["diversity"]), recompiles=True, takes_layer=True)
    head_units: int | None = option(None, checks.integer, recompiles=True)
    dropout: float = option(0.3, check.fraction, recompiles=True, shapes_pretraining=True)
    drop_views: bool = option(True, checks.boolean, recompiles=True)
    drop_counts: bool = option(True, checks.boolean, recompiles=True, shapes_pretraining=True, value_in_old_files=False)

    learning_rate: float = option(1e-3, check.positive_number)
    schedule: str = option("constant", check.one_of(SCHEDULES))
    decay_epochs: int = option(100, checks.integer, used_when=("schedule", ["exponential", "cosine"]))
    decay_rate: float = option(0.1, check.decay_rate, used_when=("schedule", ["exponential", "cosine", "plateau"]))
    warmup_epochs: int = option(5, check.count, used_when=("schedule", ["cosine"]))
    plateau_epochs: int = option(10, checks.integer, used_when=("schedule", ["plateau"]))
    batch_size: int = option(32, checks.integer)
    precision: str | None = option(None, check.one_of(PRECISIONS), recompiles=True, shapes_pretraining=True)
    seed: int | None = option(None, check.count)

    def __post_init__(self) -> None:
        _check_fields(self)

    @property
    def has_trust(self) -> bool:
        return self.trust and self.fusion == "attention"

    def sized_for(self, n_views: int, n_table_rows: int = 0) -> Self:
        """With the widths and the hops filled in, where they were left to the size of the data.

        Args:
            n_table_rows: The number of training rows if every view is a table, and otherwise 0.
        """
        units: Any = self.encoder_units
        hops, head_units = n_views, HEAD_UNITS
        if units is None and n_views > MANY_VIEWS:
            units, hops = ENCODER_UNITS_FOR_MANY_VIEWS, HOPS_FOR_MANY_VIEWS
        elif units is None and n_table_rows > MANY_ROWS:
            units, head_units = ENCODER_UNITS_FOR_MANY_ROWS, HEAD_UNITS_FOR_MANY_ROWS
        elif isinstance(units, Mapping):
            units = {view: widths or ENCODER_UNITS for view, widths in units.items()}
        return replace(
            self, encoder_units=units or ENCODER_UNITS, hops=self.hops or hops, head_units=self.head_units or head_units
        )

    def per_view(self, name: str, views: Sequence[str]) -> dict[str, Any]:
        """The value of a per-view option for each of these views."""
        value = getattr(self, name)
        if not isinstance(value, Mapping):
            return dict.fromkeys(views, value)
        for view in value.keys() - {OTHER_VIEWS, *views}:
            raise unknown_name(f"view in {name}", view, views)
        return {view: value.get(view, value.get(OTHER_VIEWS)) for view in views}


@dataclass(frozen=True)
class RecipeConfig:
    """The options of the steps around `fit`, which `train`, `compare`, `tune` and the estimators run.

    A model stores them for `pretrain_encoders`, `distill` and `calibrate`. `model.fit` ignores them, but logs `metric`.

    Attributes:
        pretrain_epochs: The epochs for which the encoders are first trained as autoencoders.
        pretrain_learning_rate: The learning rate of pre-training. None means `learning_rate`.
        pretrain_batch_size: The batch size of pre-training. None means `batch_size`.
        distill_epochs: The maximum number of epochs of distillation. With 0 there is no teacher, and the network trains
            on the labels.
        distill_tolerance: Distillation winds down once its squared error is below this share of the variance of the
            labels' noise. That variance is the teacher's out-of-fold error for numbers, and pi^2 / 6 for logits. Where
            columns have at most six `bins`, well separated classes may have up to ten times that error. The learning
            rate then falls to zero over half as many epochs again, or five. With 0, every epoch is used.
        kernel_width: Multiplies the width of the teacher's kernels. Wider kernels give smoother predictions.
        kernel_whitening: From 0 to 1, how far the teacher's kernels even out the sizes of a view's principal
            components. Higher values help where the largest components say little about the target.
        kernel_distance: "euclidean", or "cosine", with which the teacher's kernels ignore the length of a view's row.
        kernel_ridge: The ridge penalty of the teacher's kernel regressions. With None, each chooses its own by
            leave-one-out error.
        teacher_members: "all" that suit the data, or the fixed "kernels" alone.
        teachers: Several teachers, whose weighted mean the network learns. A search sets this. Each is a dict of a
            "weight" and any of the five options above, such as [{"weight": 2}, {"weight": 1, "kernel_width": 3}].
        finetune_epochs: The maximum number of epochs on the labels after distillation, on large data. With 0, that step
            is plain `fit` with early stopping.
        epochs: An upper limit on the epochs of distillation, and separately on those of training on the labels.
        patience: Training on the labels stops when neither the validation metric nor the validation loss has improved
            for this many epochs. The epoch with the best metric is kept, and the loss breaks ties.
        calibration: Whether a temperature is fitted to the validation rows.
        metric: The metric by which epochs, trials and thresholds are chosen. None means the task's default. See
            docs/guides/evaluation.md.
        class_weight: "balanced", or weights by class such as {"rare": 5}. They apply to training and to calibration.
        threshold: With two classes, the probability above which the second is predicted. "auto" means 0.5, unless
            `metric` calls for one to be chosen on the validation rows.
    """

    pretrain_epochs: int = option(0, check.count, shapes_pretraining=True)
    pretrain_learning_rate: float | None = option(None, check.positive_number)
    pretrain_batch_size: int | None = option(None, checks.integer)
    distill_epochs: int = option(50, check.count)
    distill_tolerance: float = option(0.02, checks.number, value_in_old_files=0.0)
    kernel_width: float = option(1.0, check.positive_number)
    kernel_whitening: float = option(0.0, check.share)
    kernel_distance: str = option("euclidean", check.one_of(("euclidean", "cosine")))
    kernel_ridge: float | None = option(None, check.positive_number_or_none)
    teacher_members: str = option("all", check.one_of(("all", "kernels")))
    teachers: Sequence[Mapping[str, Any]] | None = option(None, _check_teachers)
    finetune_epochs: int = option(12, check.count, value_in_old_files=0)
    epochs: int = option(200, checks.integer)
    patience: int = option(20, checks.integer)
    calibration: bool = option(True, checks.boolean)
    metric: str | None = option(None, check.metric, value_in_old_files="accuracy")
    class_weight: ClassWeight | None = option(None, check.class_weight)
    threshold: Threshold = option("auto", check.threshold)

    def __post_init__(self) -> None:
        _check_fields(self)

    def weighted_teachers(self) -> list[tuple[dict[str, Any], float]]:
        """Each teacher's `TEACHER_OPTIONS` and its weight. Those that an entry of `teachers` lacks are the config's."""
        return [
            ({name: teacher.get(name, getattr(self, name)) for name in TEACHER_OPTIONS}, teacher.get("weight", 1.0))
            for teacher in self.teachers or [{}]
        ]


@dataclass(frozen=True)
class Config(RecipeConfig, NetworkConfig):
    """Both configs side by side, since users give their options as one set of keywords."""

    @classmethod
    def of(cls, preset: str | None = None, **options: object) -> Self:
        """The defaults, changed by the preset and then by the options."""
        return cls().with_preset(preset).with_options(**options)

    @classmethod
    def from_stored(cls, options: Mapping[str, Any]) -> Self:
        """The options of a file, which lacks those that came after it."""
        old_values: dict[str, Any] = {
            name: facts.value_in_old_files
            for name, facts in OPTIONS.items()
            if facts.value_in_old_files is not SAME_AS_DEFAULT
        }
        return cls(**{**old_values, **options})

    def with_preset(self, preset: str | None) -> Self:
        if preset is not None and preset not in PRESETS:
            raise unknown_name("preset", preset, PRESETS)
        return replace(self, **PRESETS[preset]) if preset else self

    def with_options(self, **options: Any) -> Self:
        """A copy with these options. A dict by view changes only the views that it names."""
        for name, value in options.items():
            if name not in OPTIONS:
                raise unknown_name("option", name, OPTIONS)
            if OPTIONS[name].per_view and isinstance(value, Mapping):
                present = getattr(self, name)
                options[name] = {**(present if isinstance(present, Mapping) else {OTHER_VIEWS: present}), **value}
        return replace(self, **options)

    def with_fixed_seed(self) -> Self:
        """What is written to a folder can be repeated, so its seed is 0 rather than drawn."""
        return replace(self, seed=self.seed or 0)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OPTIONS}


OPTIONS: dict[str, Option] = {field.name: field.metadata["option"] for field in fields(Config)}


class Options(TypedDict, total=False):
    """The same options as keywords, for type checkers and editors. A test holds it equal to `Config`."""

    view_kind: PerView[str]
    encoder: PerView[str | keras.Model]
    encoder_units: PerView[Sequence[int] | int | None]
    scaling: PerView[str]
    select_features: PerView[int | None]
    robust_scaling: bool
    bins: PerView[int | None]
    second_scaling: bool
    linear_path: bool
    fusion: LayerChoice
    attention_units: int
    hops: int | None
    penalty: float
    trust: bool
    head: LayerChoice
    head_units: int | None
    dropout: float
    drop_views: bool
    drop_counts: bool
    learning_rate: float
    schedule: str
    decay_epochs: int
    decay_rate: float
    warmup_epochs: int
    plateau_epochs: int
    batch_size: int
    precision: str | None
    seed: int | None
    pretrain_epochs: int
    pretrain_learning_rate: float | None
    pretrain_batch_size: int | None
    distill_epochs: int
    distill_tolerance: float
    kernel_width: float
    kernel_whitening: float
    kernel_distance: str
    kernel_ridge: float | None
    teacher_members: str
    teachers: Sequence[Mapping[str, Any]] | None
    finetune_epochs: int
    epochs: int
    patience: int
    calibration: bool
    metric: str | None
    class_weight: ClassWeight | None
    threshold: Threshold


def _check_fields(config: NetworkConfig | RecipeConfig) -> None:
    """Replaces each value by its checked form."""
    for field in fields(config):
        facts: Option = field.metadata["option"]
        value = getattr(config, field.name)
        if facts.per_view and isinstance(value, Mapping):
            value = {str(view): facts.check(f"{field.name} of view {view!r}", item) for view, item in value.items()}
        elif value is not None or field.default is not None:
            value = facts.check(field.name, value)
        object.__setattr__(config, field.name, value)
