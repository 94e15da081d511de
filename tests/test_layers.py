"""The imports keep to the layers that docs/architecture.md shows."""

import ast
import re
from pathlib import Path

import pytest

import quatorze

ROOT = Path(__file__).parents[1]
LAYERS = ["envs", "agents", "training", "benchmarks", "quatorze"]
SOURCES = [path for layer in LAYERS for path in sorted((ROOT / layer).rglob("*.py"))]


def imports(path):
    """Every name imported, at the top or inside a function, or given to `import_module`."""
    yield from re.findall(r'import_module\(f?"([\w.]+)', path.read_text())
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layer_of(name):
    second = [*name.split("."), ""][1]
    return LAYERS.index(second if second in LAYERS else "quatorze")


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_a_layer_imports_only_those_before_it(layer):
    found = [
        (str(path.relative_to(ROOT)), name)
        for path in (ROOT / layer).rglob("*.py")
        for name in imports(path)
        if name.split(".")[0] == "quatorze"
    ]
    assert found
    assert [pair for pair in found if layer_of(pair[1]) > LAYERS.index(layer)] == []


def test_the_games_need_no_torch():
    libraries = {
        name.split(".")[0] for path in (ROOT / "envs").rglob("*.py") for name in imports(path)
    }
    assert "numba" in libraries and not libraries & {"torch", "stable_baselines3", "sb3_contrib"}


@pytest.mark.parametrize("game", quatorze.GAMES)
def test_only_a_games_own_folders_import_it_or_ask_for_it(game):
    # The speed benchmark pairs each game with peers of its own.
    shared = [p for p in SOURCES if not {game, "speed"} & {p.parent.name, p.stem}]
    assert [p for p in shared if any(game in name.split(".") for name in imports(p))] == []
    assert [p for p in shared if re.search(rf'[=!]= "{game}"', p.read_text())] == []
