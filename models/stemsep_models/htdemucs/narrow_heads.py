"""The transformer in int8, whose heads keep only the directions that they use.

A head's scores depend on its query and key weights only through their product, and its result on
the product of its value and output weights. Training leaves some of those products nearly of low
rank. What may be lost is a sum of squared singular values, over all heads of a layer.
"""

import numpy as np

from stemsep_models.htdemucs.strips import StripTransformer
from stemsep_models.htdemucs.transformer import Heads
from stemsep_models.weights import Tensor

SCORES_LOST = 1.5e-4  # as a share
VALUES_LOST = 0.4  # as an amount, so that a layer which adds little to the tokens keeps less
STEP = 8  # a head's width is a multiple of this, which fills a vector register
WIDEST = 5 / 8  # of a head; a wider one is no quicker in fp32 than the whole one is in int8


class NarrowHeads(StripTransformer):
    def _narrowed(self, heads: Heads) -> Heads:
        count, (out, out_bias) = self.config.t_heads, heads.out
        query, key = _truncated(np.column_stack(heads.query), heads.key, count, share=SCORES_LOST)
        out, value = _truncated(out.T, heads.value, count, amount=VALUES_LOST)
        return Heads((query[:, :-1], query[:, -1]), key, value, (out.T, out_bias))

    def _linears(self, x: str, *layers: tuple[Tensor, Tensor | None]) -> list[str]:
        """Narrowed layers stay in fp32: in eight bits they cost up to 7 dB of the match."""
        g = self.g
        return [
            (g.float_linear if min(weight.shape) < self._dim else g.linear)(x, weight, bias)
            for weight, bias in layers
        ]


def _truncated(
    left: Tensor, right: Tensor, heads: int, share: float = 0, amount: float = 0
) -> tuple[Tensor, Tensor]:
    """Two matrices with nearly the same `left.T @ right` in each head, and perhaps fewer rows."""
    a, b = (np.linalg.qr(each.reshape(heads, -1, each.shape[1]).mT) for each in (left, right))
    u, values, vh = np.linalg.svd(a.R @ b.R.mT)
    tails = np.cumsum(np.square(values).sum(axis=0)[::-1])
    needed = max(1, int(np.sum(tails > share * tails[-1] + amount)))
    width = needed + -needed % STEP
    if width > WIDEST * len(tails):
        return left, right
    left, right = values[..., None] * (a.Q @ u).mT, vh @ b.Q.mT
    return np.vstack(left[:, :width]), np.vstack(right[:, :width])
