"""Vec-trans's MLP, which turns a source's sentence vector S into P."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional


class VectorMap(nn.Module):
    """For mBERT: 768 → 1536 → 768 → 768."""

    centre: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.wide = nn.Linear(width, 2 * width)
        self.narrow = nn.Linear(2 * width, width)
        self.output = nn.Linear(width, width)

    def forward(self, sentences: Tensor) -> Tensor:
        """P, as long as S: the cosine loss leaves its length free."""
        hidden = self.narrow(self.wide(sentences - self.centre).relu()).relu()
        direction = functional.normalize(self.output(hidden), dim=-1)
        return direction * sentences.norm(dim=-1, keepdim=True)

    @torch.no_grad()
    def start_as_mean_shift(self, sources: Tensor, targets: Tensor) -> None:
        """Set weights under which P is S plus the difference of the means.

        From random weights, a few thousand pairs teach little more than one constant vector.
        """
        self.centre.copy_(sources.mean(0))
        identity = torch.eye(len(self.centre))
        lift = -(sources - self.centre).amin(0).cpu()  # Keeps the second ReLU open.
        self.wide.weight.copy_(torch.cat([identity, -identity]))
        self.wide.bias.zero_()
        self.narrow.weight.copy_(self.wide.weight.T)
        self.narrow.bias.copy_(lift)
        self.output.weight.copy_(identity)
        self.output.bias.copy_(targets.mean(0).cpu() - lift)

    def save(self, path: Path) -> None:
        path.write_bytes(save({name: part.cpu() for name, part in self.state_dict().items()}))

    @classmethod
    def load(cls, path: Path) -> "VectorMap":
        weights = load_file(path)
        with torch.device("meta"):
            model = cls(len(weights["centre"]))
        model.load_state_dict({name: part.clone() for name, part in weights.items()}, assign=True)
        return model.requires_grad_(False)
