"""The one exception that means "fix your input", as opposed to a fault of ours."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A mistake the user can mend. The message names the file, the row or key, and the remedy.

    The command line prints it without a traceback and exits with its status. Messages reach logs,
    so they name rows and never quote their text.
    """

    exit_status = 2


@contextmanager
def loading(subject: str, remedy: str) -> Iterator[None]:
    """Make any failure to load a user's model one message."""
    try:
        yield
    except Exception as error:  # Each library underneath has its own kinds for a broken file.
        reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise UserError(f"{subject}: cannot load it ({reason}) {remedy}") from error
