"""How batched work reaches the devices. Models know no mesh: `launch` sets this around them."""

import contextvars
from typing import Any

import jax


class Spread:
    """On the default device."""

    rows = 1
    """A batch must have a multiple of this many rows."""

    def round_up(self, rows: int) -> int:
        return -(-rows // self.rows) * self.rows

    def split(self, rows: Any) -> Any:
        """Gives each device its share of a batch."""
        return rows

    def copy(self, arrays: Any) -> Any:
        """Gives each device all of it."""
        return jax.device_put(arrays)

    def gather(self, arrays: Any) -> Any:
        """As NumPy arrays, on every host."""
        return jax.device_get(arrays)


CURRENT = contextvars.ContextVar("spread", default=Spread())  # noqa: B039
