"""A sentence as PD-NRG's peers take it."""

from typing import Any

from pdnrg_jax.tree import Branch


def plain(branch: Branch) -> Any:
    """The prompt and the candidates as (ids, segments). Our types would make a peer import JAX."""
    return tuple(branch.context.then(branch.frame)), [tuple(span) for span in branch.candidates]
