"""The features of the log-linear model, and their starting weights."""

import numpy as np

ORIENTATIONS = ("monotone", "swap", "right", "left")
MONOTONE, SWAP, JUMP_RIGHT, JUMP_LEFT = range(4)

# Name: (starting weight, value of one step in the phrase table's byte for it).
_STORED = {
    "forward": (0.4, -1 / 16),
    "backward": (0.35, -1 / 16),
    "lexical_forward": (0.45, -1 / 4),
    "lexical_backward": (0.35, -1 / 4),
    "log_count": (0.0, 1 / 16),
    "seen_once": (-0.6, 1),
    "seen_twice": (-0.2, 1),
    "unlinked_source": (0.0, 1),
    "unlinked_target": (0.0, 1),
    **{f"{orientation}_before": (0.4, -1 / 32) for orientation in ORIENTATIONS},
    **{f"{orientation}_after": (0.4, -1 / 32) for orientation in ORIENTATIONS},
    "word_model": (0.7, -1 / 4),
    "class_model": (0.3, -1 / 4),
}
_COMPUTED = {
    "words": 2.5,
    "phrases": 0.0,
    "gapped": 0.0,
    "backed_off": -5.0,
    "copied": -5.0,
    "distortion": -0.3,
    "original_order": 0.0,
}

NAMES = (*_STORED, *_COMPUTED)
STARTING_WEIGHTS = np.array(
    [*(row[0] for row in _STORED.values()), *_COMPUTED.values()], np.float32
)
STEPS = np.array([row[1] for row in _STORED.values()], np.float32)
"""The table's two language model columns are estimates without context, which guide the search."""

BEFORE, AFTER = NAMES.index("monotone_before"), NAMES.index("monotone_after")
WORD_MODEL, CLASS_MODEL = NAMES.index("word_model"), NAMES.index("class_model")
WORDS, PHRASES, GAPPED, BACKED_OFF, COPIED, DISTORTION, ORIGINAL_ORDER = range(
    len(STEPS), len(NAMES)
)
