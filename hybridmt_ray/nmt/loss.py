"""The training loss, as its gradient with respect to the logits.

Writing that down takes one softmax, where automatic differentiation makes several passes over the
largest tensor of the step.
"""

import torch
from torch import Tensor


@torch.no_grad()
def loss_gradient(logits: Tensor, labels: Tensor, smoothing: float, r_drop: float) -> Tensor:
    """For smoothed cross-entropy summed over ``logits``, [N, V]. Labels below zero are padding.

    With ``r_drop``, the two halves of the rows are two passes over the same batch, and the loss
    gains that weight times the mean of the two Kullback-Leibler divergences between them.
    """
    gradient = logits.softmax(-1)
    if r_drop:
        passes = gradient.unflatten(0, (2, -1))
        first, second = logits.unflatten(0, (2, -1))
        apart, disagreement = first - second, passes[0] - passes[1]
        for probabilities, weight in zip(passes, (r_drop / 2, -r_drop / 2), strict=True):
            pull = probabilities * apart
            pull.addcmul_(probabilities, pull.sum(-1, keepdim=True), value=-1)
            probabilities.add_(pull.add_(disagreement), alpha=weight)
    gradient -= smoothing / logits.size(-1)
    rows = torch.arange(len(labels), device=labels.device)
    gradient[rows, labels.clamp(min=0)] -= 1 - smoothing
    return gradient.mul_((labels >= 0)[:, None].to(gradient.dtype))
