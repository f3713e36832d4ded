"""Keep transformers' progress bars and loading reports off the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quietly(*, warnings: bool = True) -> Iterator[None]:
    from transformers import logging

    shown, level = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity(level if warnings else logging.ERROR)
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if shown:
            logging.enable_progress_bar()
