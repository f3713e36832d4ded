"""The one exception that means "fix your input", as opposed to a fault of ours."""


class UserError(Exception):
    """A mistake the user can mend. The message names the file, the row or key, and the remedy.

    The command line prints it without a traceback and exits with its status. Messages reach logs,
    so they name rows and never quote their text.
    """

    exit_status = 2
