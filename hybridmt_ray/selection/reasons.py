"""Why the ranker chose a candidate, in words."""

import numpy as np

from hybridmt_ray.selection.linear import Linear
from hybridmt_ray.selection.table import Column, Rows, Table

GROUPS = {
    "length.": "its length",
    "agreement.": "agreement with the other candidates",
    "examples.": "closeness to the translations of similar training sentences",
    "smt.score.": "SMT's language models and lexicon",
    "nmt.score.": "NMT's score",
    "nmt.back.": "how well it explains the source",
}
NAMED = 2


def explain(model: Linear, table: Table, scores: Column, chosen: Rows) -> list[str]:
    """For each slate, the feature groups that put its chosen row ahead of the best of the rest."""
    others = scores.copy()
    others[chosen] = -np.inf
    rivals = table.best_rows(others)
    leads = np.zeros((len(GROUPS), len(chosen)))
    for lead, prefix in zip(leads, GROUPS, strict=True):
        part = Linear({name: w for name, w in model.weights.items() if name.startswith(prefix)})
        lead += np.subtract(*part(table)[[chosen, rivals]])
    phrases = list(GROUPS.values())
    reasons = []
    for row, rival, lead in zip(chosen, rivals, leads.T, strict=True):
        ahead = [phrases[group] for group in np.argsort(-lead)[:NAMED] if lead[group] > 0]
        if row == rival:
            reasons.append("It was the only candidate.")
        elif scores[rival] > scores[row]:
            reasons.append("It ranked first among the candidates that failed the fewest checks.")
        else:
            reasons.append(f"It led the runner-up on {', and on '.join(ahead) or 'order alone'}.")
    return reasons
