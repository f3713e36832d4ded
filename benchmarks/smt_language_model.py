"""N-gram counts, discounts and perplexity of our language model, to set beside KenLM's.

    python benchmarks/smt_language_model.py train.txt test.txt

Words are split on spaces and otherwise untouched, as by ``lmplz -o 5`` and ``query``.
"""

import argparse
from pathlib import Path

import numpy as np

from hybridmt_ray.smt.arrays import RESERVED, UNKNOWN, pack
from hybridmt_ray.smt.kneser_ney import count_ngrams, discounts_of, estimate
from hybridmt_ray.smt.language_model import log_probabilities


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--order", type=int, default=5)
    arguments = parser.parse_args()
    seen, unseen = (
        [line.split() for line in path.read_bytes().splitlines()]
        for path in (arguments.train, arguments.test)
    )
    ids: dict[bytes, int] = {}
    train = pack([[ids.setdefault(word, RESERVED + len(ids)) for word in line] for line in seen])
    test = pack([[ids.get(word, UNKNOWN) for word in line] for line in unseen])
    tokens = np.arange(RESERVED + len(ids))
    for order, ngrams in enumerate(count_ngrams(train, tokens, arguments.order), 1):
        # KenLM's unigrams include the unknown word and the start of a sentence.
        count = np.count_nonzero(ngrams.adjusted) + 2 * (order == 1)
        print(order, count, *(f"{value:.6g}" for value in discounts_of(ngrams.adjusted)[1:]))
    total = log_probabilities(estimate(train, tokens, arguments.order), test).sum(dtype=float)
    scored, unknown = len(test.words) + len(unseen), np.count_nonzero(test.words == UNKNOWN)
    print(f"Perplexity {np.exp(-total / scored):.3f} over {scored} tokens, {unknown} unknown")


if __name__ == "__main__":
    main()
