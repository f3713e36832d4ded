"""Log-probabilities of given translations.

Candidates for one source mostly begin alike. The source is encoded once, and its candidates go
through the decoder as a tree, so that each distinct prefix is computed once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from hybridmt_ray.nmt.packing import Example, forced_states, pack
from hybridmt_ray.nmt.transformer import Reading, Transformer
from hybridmt_ray.nmt.vocabulary import Tokens

_TREE_NODES = 192  # Attention is quadratic in this; a larger set of candidates is several trees.


class Tree(NamedTuple):
    example: Example
    pairs: list[int]
    """Which of the caller's pairs it holds."""
    nodes: list[int]
    labels: Tokens
    """For each token of each of those pairs in turn: the node that predicts it, and the token."""


def grow_trees(source: Tokens, targets: Sequence[tuple[Tokens, int]], start: int) -> list[Tree]:
    """Trees over (target, number of the pair). Sorting puts the nodes in depth-first order."""
    trees: list[Tree] = []
    path: list[int] = []
    previous: Tokens = []
    inputs: Tokens = []
    depths: list[int] = []
    descendants: list[int] = []

    def close(depth: int) -> None:
        for node in path[depth:]:
            descendants[node] = len(inputs) - node
        del path[depth:]

    for target, pair in sorted(targets):
        fed = [start, *target[:-1]]
        shared = 0
        for ours, theirs in zip(fed, previous, strict=False):
            if ours != theirs:
                break
            shared += 1
        if not trees or len(inputs) + len(fed) - shared > max(_TREE_NODES, 2 * len(fed)):
            close(0)
            shared, inputs, depths, descendants = 0, [], [], []
            trees.append(Tree(Example(source, inputs, depths, descendants), [], [], []))
        close(shared)
        path.extend(range(len(inputs), len(inputs) + len(fed) - shared))
        inputs.extend(fed[shared:])
        depths.extend(range(shared, len(fed)))
        descendants.extend([0] * (len(fed) - shared))
        trees[-1].pairs.append(pair)
        trees[-1].nodes.extend(path)
        trees[-1].labels.extend(target)
        previous = fed
    close(0)
    return trees


def _rounded(length: int) -> int:
    """Few distinct sizes, because the CPU library generates code for each one it meets."""
    step = max(4, 1 << max(0, length.bit_length() - 4))
    return -(-length // step) * step


def batch_trees(trees: Sequence[Tree], tokens: int) -> list[list[Tree]]:
    """Batches of trees that are alike in both of their lengths."""
    batches: list[list[Tree]] = []
    longest = 0
    for tree in sorted(
        trees, key=lambda tree: (-_rounded(len(tree.example.inputs)), -len(tree.example.source))
    ):
        length = max(len(tree.example.inputs), len(tree.example.source))
        if not batches or (len(batches[-1]) + 1) * max(longest, length) > tokens:
            batches.append([])
            longest = 0
        batches[-1].append(tree)
        longest = max(longest, length)
    return batches


def score_trees(
    model: Transformer, trees: Sequence[Tree], reading: Reading | None
) -> NDArray[np.float32]:
    """The log-probability of every label, tree after tree."""
    source_width = _rounded(max(len(tree.example.source) for tree in trees))
    target_width = _rounded(max(len(tree.example.inputs) for tree in trees))
    packed = pack([[tree.example] for tree in trees], source_width, target_width)
    logits = model.logits(forced_states(model, packed.to(model.device), reading))  # [B, T, V]
    nodes = np.concatenate(
        [np.add(tree.nodes, row * target_width) for row, tree in enumerate(trees)]
    )
    cells = nodes * logits.size(-1) + np.concatenate([tree.labels for tree in trees])
    chosen = logits.log_softmax(-1).view(-1)[torch.from_numpy(cells).to(model.device)]
    return chosen.float().cpu().numpy()
