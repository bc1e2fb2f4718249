"""Our side of the training benchmark: the step that `djax pdnrg train` takes."""

from launch.mesh import make_mesh
from launch.pdnrg.train import default_microbatch
from launch.settings import RECIPES
from launch.step import Stepper
from pdnrg_jax.training import FineTuning
from pdnrg_jax.tree import Row


class Trainer:
    def __init__(self, base: str, rows: list[Row]):
        part = FineTuning(base).part(rows.__getitem__, validation=[], seed=0)
        self._stepper = Stepper(part, make_mesh("data=1"), default_microbatch(), seed=0)
        self._state, metrics = self._stepper(self._stepper.initial_state(), 0, 0.0)
        metrics["loss"].block_until_ready()

    def __call__(self, step: int) -> float:
        self._state, metrics = self._stepper(self._state, step, RECIPES["paper"].learning_rate)
        return float(metrics["loss"])
