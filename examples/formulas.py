"""Random formulas of sums and products, written in prefix and in infix."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from seq2seq.text import Corpus, Line

OPERATORS = "+*"
MAX_NUMBER = 20
MAX_OPERANDS = 4
NESTING_CHANCE = 0.25  # That an operand is itself an operation, other than the one that gives the depth.


class Operation(NamedTuple):
    operator: str
    operands: list["Formula"]


Formula: TypeAlias = str | Operation  # A number is its digits.


def random_formula(depth: int, random: np.random.Generator) -> Formula:
    """One operand is just one level less deep, and the others are numbers or at most as deep as that one."""
    if depth == 0:
        return str(random.integers(MAX_NUMBER + 1))
    operand_depths = []
    for _ in range(random.integers(1, MAX_OPERANDS)):
        is_nested = depth > 1 and random.random() < NESTING_CHANCE
        operand_depths.append(int(random.integers(1, depth)) if is_nested else 0)
    operand_depths.insert(random.integers(len(operand_depths) + 1), depth - 1)
    operator = OPERATORS[random.integers(len(OPERATORS))]
    return Operation(operator, [random_formula(operand_depth, random) for operand_depth in operand_depths])


def prefix(formula: Formula) -> Line:
    if isinstance(formula, str):
        return [formula]
    tokens = [formula.operator]
    for operand in formula.operands:
        tokens += prefix(operand)
    return ["(", *tokens, ")"]


def infix(formula: Formula, outermost: bool = True) -> Line:
    if isinstance(formula, str):
        return [formula]
    first, *others = formula.operands
    tokens = infix(first, outermost=False)
    for operand in others:
        tokens += [formula.operator, *infix(operand, outermost=False)]
    return tokens if outermost else ["(", *tokens, ")"]


def depth_of(line: Line) -> int:
    """The most brackets that are open at once."""
    changes = [{"(": 1, ")": -1}.get(token, 0) for token in line]
    return int(np.cumsum(changes).max(initial=0))


def random_corpora(sizes: Sequence[Mapping[int, int]]) -> list[Corpus]:
    """For each {depth: number of formulas}, a corpus from prefix to infix. No formula occurs twice among them."""
    random = np.random.default_rng(0)
    seen: set[str] = set()

    def new_formula(depth: int) -> Formula:
        formula = random_formula(depth, random)
        while repr(formula) in seen:
            formula = random_formula(depth, random)
        seen.add(repr(formula))
        return formula

    corpora = []
    for count_by_depth in sizes:
        formulas = [new_formula(depth) for depth, count in count_by_depth.items() for _ in range(count)]
        corpora.append(Corpus([prefix(formula) for formula in formulas], [infix(formula) for formula in formulas]))
    return corpora
