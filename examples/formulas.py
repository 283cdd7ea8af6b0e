"""Random formulas of sums and products, written in prefix and in infix."""

from typing import TypeAlias

import numpy as np

from seq2seq.text import Corpus, Line

LARGEST = 20
NESTED = 0.25  # The chance that an operand is a formula, other than the one that gives the depth.

Formula: TypeAlias = "str | tuple[str, list[Formula]]"


def draw(depth: int, random: np.random.Generator) -> Formula:
    if not depth:
        return str(random.integers(LARGEST + 1))
    others = range(random.integers(1, 4))
    depths = [int(random.integers(1, depth)) if depth > 1 and random.random() < NESTED else 0 for _ in others]
    depths.insert(random.integers(len(depths) + 1), depth - 1)
    return "+*"[random.integers(2)], [draw(own, random) for own in depths]


def prefix(formula: Formula) -> Line:
    if isinstance(formula, str):
        return [formula]
    return ["(", formula[0], *(token for operand in formula[1] for token in prefix(operand)), ")"]


def infix(formula: Formula, outermost: bool = True) -> Line:
    if isinstance(formula, str):
        return [formula]
    inside = [token for operand in formula[1] for token in (formula[0], *infix(operand, False))][1:]
    return inside if outermost else ["(", *inside, ")"]


def depth_of(line: Line) -> int:
    return int(np.cumsum([(token == "(") - (token == ")") for token in line]).max(initial=0))


def corpora(*plans: dict[int, int]) -> list[Corpus]:
    """For each plan of {depth: count}, the prefix and the infix forms. No formula occurs twice."""
    random, seen, made = np.random.default_rng(0), set(), []
    for plan in plans:
        kept: list[Formula] = []
        for depth, count in plan.items():
            wanted = len(kept) + count
            while len(kept) < wanted:
                if (key := repr(formula := draw(depth, random))) not in seen:
                    seen.add(key)
                    kept.append(formula)
        made.append(([prefix(formula) for formula in kept], [infix(formula) for formula in kept]))
    return made
