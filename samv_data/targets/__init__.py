"""The kinds of target. A new one is a file here and an entry in the table, beside its head in `samv_keras.heads`."""

from samv_data.targets.base import Target
from samv_data.targets.classes import ClassTarget
from samv_data.targets.multilabel import MultiLabelTarget
from samv_data.targets.numbers import NumericTarget
from samv_data.targets.survival import SurvivalTarget

TARGETS: dict[str, type[Target]] = {
    target.kind: target for target in (ClassTarget, NumericTarget, MultiLabelTarget, SurvivalTarget)
}
