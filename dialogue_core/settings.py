"""Range checks for the fields of settings classes."""

from dialogue_core.errors import UserError


def check_positive(settings: object, *names: str, least: float | None = None) -> None:
    """Each field is unset, or above 0, or at least `least` if that is given."""
    for name in names:
        value = getattr(settings, name)
        if value is not None and not (value > 0 if least is None else value >= least):
            bound = "above 0" if least is None else f"at least {least}"
            raise UserError(f"{name} must be {bound}, not {value}")


def check_fractions(settings: object, *names: str) -> None:
    for name in names:
        if not 0 <= (value := getattr(settings, name)) < 1:
            raise UserError(f"{name} must be at least 0 and below 1, not {value}")
