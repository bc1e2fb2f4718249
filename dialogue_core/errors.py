"""The one error that users are meant to see."""


class UserError(Exception):
    """A problem that the user can fix. The command line prints it and exits with code 2."""
