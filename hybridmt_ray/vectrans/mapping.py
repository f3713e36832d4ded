"""Train the vector map."""

import copy

import torch
from torch import Tensor
from torch.nn import functional

from hybridmt_ray.nmt.vector_map import VectorMap

_MOST_HELD_OUT = 1000
_MOST_EPOCHS = 100
_PATIENCE = 4
_BATCH = 128
_RATE = 3e-4


def fit_map(sources: Tensor, targets: Tensor, seed: int) -> tuple[VectorMap, dict[str, float]]:
    """Learn S → S*. Some pairs are held out, to stop on and to choose the weights by."""
    random = torch.Generator().manual_seed(seed)
    order = torch.randperm(len(sources), generator=random)
    held_out, taught = order.tensor_split([min(_MOST_HELD_OUT, len(order) // 10)])
    # Only directions matter. A coordinate that was moved far must not swamp the mean.
    targets = functional.normalize(targets, dim=-1) * sources.norm(dim=-1, keepdim=True)
    model = VectorMap(sources.size(1)).to(sources.device)
    model.start_as_mean_shift(sources[taught], targets[taught])
    optimizer = torch.optim.Adam(model.parameters(), _RATE, fused=True)

    def loss(rows: Tensor) -> Tensor:
        alike = sources.new_ones(len(rows))
        return functional.cosine_embedding_loss(model(sources[rows]), targets[rows], alike)

    best, best_epoch, least = copy.deepcopy(model), 0, loss(held_out).item()
    for epoch in range(1, _MOST_EPOCHS + 1):
        for rows in taught[torch.randperm(len(taught), generator=random)].split(_BATCH):
            optimizer.zero_grad()
            loss(rows).backward()
            optimizer.step()
        if (current := loss(held_out).item()) < least:
            best, best_epoch, least = copy.deepcopy(model), epoch, current
        elif epoch - best_epoch >= _PATIENCE:
            break
    summary = {"held_out": len(held_out), "epochs": best_epoch, "held_out_cosine": 1 - least}
    return best.cpu().requires_grad_(False), summary
