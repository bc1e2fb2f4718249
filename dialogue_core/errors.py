"""The errors that users are meant to see."""


class UserError(Exception):
    """A problem that the user can fix. The command line prints it and exits with code 2."""


class Stopped(BaseException):
    """A signal ended a run, which has saved its state."""

    def __init__(self, signal: int, message: str):
        super().__init__(signal, message)
        self.signal, self.message = signal, message
