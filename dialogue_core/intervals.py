"""Bootstrap intervals."""

from collections.abc import Callable, Mapping

import numpy as np

_RESAMPLES = 1000

Scores = Mapping[str, float | None]


def bootstrap(
    counts: Mapping[str, np.ndarray], score: Callable[[dict[str, np.ndarray]], Scores]
) -> tuple[dict[str, float | None], dict[str, list[float]]]:
    """Scores, and their 95% percentile intervals.

    Each of `counts` has a row per independent unit, and `score` takes their sums over the units.
    A score is None where it isn't defined.
    """
    counts = {name: np.asarray(values, np.float64) for name, values in counts.items()}
    units, rng = len(next(iter(counts.values()))), np.random.default_rng(0)

    def weighted(weights: np.ndarray) -> Scores:
        return score({name: weights @ values for name, values in counts.items()})

    scores = {
        name: None if value is None else float(value)
        for name, value in weighted(np.ones(units)).items()
    }
    draws = [
        weighted(np.bincount(rng.integers(units, size=units), minlength=units))
        for _ in range(_RESAMPLES)
    ]
    return scores, {
        name: np.nanquantile(
            np.array([draw[name] for draw in draws], float), [0.025, 0.975]
        ).tolist()
        for name, value in scores.items()
        if value is not None
    }
