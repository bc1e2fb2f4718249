"""Each package imports only from those below it."""

import ast
import subprocess
import sys

import pytest

MAY_IMPORT = {
    "dialogue_core": set(),
    "pdnrg_jax": {"dialogue_core"},
    "md3_jax": {"dialogue_core"},
    "data_builders": {"dialogue_core", "pdnrg_jax", "md3_jax"},
    "launch": {"dialogue_core", "pdnrg_jax", "md3_jax", "data_builders"},
}
NOT_INSTALLED = {"benchmarks", "tests", "torch", "tensorflow"}
NOT_FOR_MODELS = {"tensorflow_datasets", "orbax", "tyro", "rich", "submitit"}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports(package, pytestconfig):
    banned = MAY_IMPORT.keys() - MAY_IMPORT[package] - {package} | NOT_INSTALLED
    banned |= NOT_FOR_MODELS if package.endswith(("_jax", "_core")) else set()
    files = list((pytestconfig.rootpath / package).rglob("*.py"))
    assert files
    for path in files:
        nodes = list(ast.walk(ast.parse(path.read_text())))
        names = [
            alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names
        ]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        assert banned.isdisjoint(name.split(".")[0] for name in names), path


def test_help_loads_no_heavy_library():
    code = "import sys; from launch.cli import main; main(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "usage:" in loaded and {"jax", "numpy", "sklearn"}.isdisjoint(loaded)
