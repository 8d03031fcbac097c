"""How LIBSVM, and scikit-learn's SVMs after it, lay out the support vectors of one or more machines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dualgap.core.numbers import Array

Machine = tuple[Array, Array, float]  # rows of the data, their β, and b. The later of two classes is +1


@dataclass(frozen=True, eq=False)
class LibsvmLayout:
    """For classes, the vectors stand in one block a class, and there is one machine for each pair of blocks.

    In the pair i < j block i is +1; its coefficients are in row j − 1, and those of block j in row i.
    """

    support: Array  # each vector's row of the data
    coefficients: Array
    intercepts: Array
    counts: Sequence[int] = ()  # the sizes of the blocks
    order: Sequence[int] = ()  # each block's place in the data's classes; empty where there are no classes

    def machines(self) -> Iterator[Machine]:
        """Each machine on its own vectors, in the order of the pairs of blocks."""
        if not self.order:
            yield self.support, self.coefficients[0], float(self.intercepts[0])
            return
        starts = np.cumsum([0, *self.counts])
        for (i, j, sign), b in zip(block_pairs(self.order), self.intercepts, strict=True):
            first, second = np.arange(starts[i], starts[i + 1]), np.arange(starts[j], starts[j + 1])
            beta = np.concatenate([self.coefficients[j - 1, first], self.coefficients[i, second]])
            yield self.support[np.concatenate([first, second])], sign * beta, sign * float(b)


def block_pairs(order: Sequence[int]) -> list[tuple[int, int, float]]:
    """Each pair of blocks i < j, with the sign that turns LIBSVM's score into ours."""
    return [(i, j, 1.0 if order[i] > order[j] else -1.0) for i, j in combinations(range(len(order)), 2)]


def pack(machines: Sequence[Machine], codes: Array, order: Sequence[int]) -> LibsvmLayout:
    """The inverse of `LibsvmLayout.machines`. `codes` has each row's place in the classes."""
    all_rows, all_beta, intercepts = zip(*machines, strict=True)
    beta = np.concatenate(all_beta)
    owners = np.repeat(np.arange(len(machines)), list(map(len, all_beta)))
    rows, owners, beta = (part[beta != 0] for part in (np.concatenate(all_rows), owners, beta))
    if not order:
        return LibsvmLayout(rows, beta[None], np.array(intercepts))
    used = np.flatnonzero(np.bincount(rows))
    blocks = [used[codes[used] == code] for code in order]
    support, place = np.concatenate(blocks), np.zeros(len(codes), dtype=int)
    place[support] = np.arange(len(support))
    first, second, signs = map(np.array, zip(*block_pairs(order), strict=True))
    is_first = codes[rows] == np.array(order)[first[owners]]
    coefficients = np.zeros((len(order) - 1, len(support)))
    coefficients[np.where(is_first, second[owners] - 1, first[owners]), place[rows]] = signs[owners] * beta
    return LibsvmLayout(support, coefficients, signs * intercepts, [len(block) for block in blocks], order)
