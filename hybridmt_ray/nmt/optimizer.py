"""Muon for a Transformer's matrices and Adam for the rest, on flat buffers.

The model computes in sixteen bits from one buffer and leaves its gradients in another. Exact
weights, their running average and the optimizer's state are float32. So an update is a few large
operations, and workers exchange a single tensor.
"""

import torch
from torch import Tensor, nn

from hybridmt_ray.nmt.transformer import Transformer

_MOMENTUM = 0.95
_ADAM_BETAS = (0.9, 0.98)
_ADAM_RATE = 2.0  # Times Muon's.
_AVERAGED_SHARE = 1 / 20  # The average looks back over about this share of the updates so far.


def orthogonalized(matrices: Tensor) -> Tensor:
    """[N, rows, columns] with singular values near 1, by Jordan's Newton-Schulz iteration."""
    tall = matrices.size(1) > matrices.size(2)
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices.mT @ matrices if tall else matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        factors = (matrices, polynomial) if tall else (polynomial, matrices)
        matrices = torch.baddbmm(matrices, *factors, beta=3.4445)
    return matrices


def _matrix_shape(name: str, parameter: Tensor) -> tuple[int, int] | None:
    """The matrices that Muon sees in a parameter: queries, keys and values are apart."""
    if parameter.ndim != 2 or name.endswith("embedding"):
        return None
    rows, columns = parameter.shape
    return rows // (3 if "query_key_value" in name else 2 if "key_value" in name else 1), columns


class Optimizer:
    """Takes over the model's parameters, and converts the model to ``dtype``."""

    def __init__(self, model: Transformer, dtype: torch.dtype, weight_decay: float) -> None:
        groups: dict[tuple[int, int] | None, list[nn.Parameter]] = {None: []}
        for name, parameter in model.named_parameters():
            groups.setdefault(_matrix_shape(name, parameter), []).append(parameter)
        ordered = [parameter for group in groups.values() for parameter in group]
        self.weights = torch.cat([parameter.detach().flatten() for parameter in ordered]).float()
        self.average = self.weights.clone()
        self.momentum = torch.zeros_like(self.weights)
        self.weight_decay = weight_decay
        self.working = self.weights.to(dtype, copy=True)
        self.gradient = torch.zeros_like(self.working)

        model.to(dtype)
        sizes = [parameter.numel() for parameter in ordered]
        for parameter, data, gradient in zip(
            ordered, self.working.split(sizes), self.gradient.split(sizes), strict=True
        ):
            parameter.data = data.view(parameter.shape)
            parameter.grad = gradient.view(parameter.shape)
        names = {parameter: name for name, parameter in model.named_parameters()}
        self._layout = {names[parameter]: parameter.shape for parameter in ordered}
        self._shapes = list(groups)
        self._sizes = [sum(parameter.numel() for parameter in group) for group in groups.values()]
        self.variance = torch.zeros_like(self.weights[: self._sizes[0]])

    def state(self) -> dict[str, Tensor]:
        names = ("weights", "average", "momentum", "variance")
        return {name: getattr(self, name) for name in names}

    def averaged(self) -> dict[str, Tensor]:
        """The running average of the weights, as the model's state."""
        parts = self.average.split([shape.numel() for shape in self._layout.values()])
        return {
            name: part.view(shape)
            for (name, shape), part in zip(self._layout.items(), parts, strict=True)
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(state[name])
        self.working.copy_(self.weights)

    @torch.no_grad()
    def update(self, rate: float, step: int) -> None:
        """Apply and clear the gradient. ``step`` counts from 1."""
        buffers = (self.weights, self.gradient.float(), self.momentum)
        for shape, weights, gradient, momentum in zip(
            self._shapes, *(buffer.split(self._sizes) for buffer in buffers), strict=True
        ):
            if shape is None:
                first, second = _ADAM_BETAS
                momentum.lerp_(gradient, 1 - first)
                self.variance.lerp_(gradient.square(), 1 - second)
                spread = (self.variance / (1 - second**step)).sqrt_().add_(1e-9)
                weights.addcdiv_(momentum, spread, value=-rate * _ADAM_RATE / (1 - first**step))
            else:
                momentum.lerp_(gradient, 1 - _MOMENTUM)
                ahead = gradient.lerp(momentum, _MOMENTUM).to(self.working.dtype)
                direction = orthogonalized(ahead.view(-1, *shape))
                # Scaled to the size of an Adam update, so that one rate serves both.
                scale = 0.2 * max(shape) ** 0.5
                weights.mul_(1 - rate * self.weight_decay)
                weights.view(-1, *shape).add_(direction, alpha=-rate * scale)
        self.average.lerp_(self.weights, 1 / (1 + (step - 1) * _AVERAGED_SHARE))
        self.working.copy_(self.weights)
        self.gradient.zero_()
