"""Each example for another library really learns, and never leaves the mask."""

import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import quatorze
from quatorze.envs.jit import cache

pytestmark = pytest.mark.integrations

EXAMPLES = Path(__file__).parents[2] / "examples" / "integrations"


@pytest.fixture(scope="module", params=sorted(EXAMPLES.glob("*_ppo.py")), ids=lambda p: p.stem)
def example(request, tmp_path_factory):
    """The script, and a Python that has its library."""
    library = request.param.stem.removesuffix("_ppo")
    requirements = EXAMPLES / f"requirements-{library}.txt"
    if not requirements.exists():
        return request.param, sys.executable
    # A layer over this environment: what it installs comes first, and torch is not fetched again.
    folder = tmp_path_factory.mktemp(library)
    venv.create(folder, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    below = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
    Path(paths["purelib"], "project.pth").write_text(below)
    python = Path(paths["scripts"], "python")
    install = ["-m", "pip", "install", "--quiet", "--no-compile", "-r", requirements]
    subprocess.run([python, *install], check=True, timeout=900)
    return request.param, python


@pytest.mark.parametrize("game", quatorze.GAMES)
def test_it_learns(example, game, tmp_path):
    script, python = example
    settings = {
        "OMP_NUM_THREADS": "1",
        "HOME": str(tmp_path),  # RLlib leaves a folder there
        "QUATORZE_CACHE_DIR": str(cache.root().parent),
    }
    command = [python, script, "--game", game]
    run = subprocess.run(
        command, env=os.environ | settings, cwd=tmp_path, capture_output=True, text=True
    )
    print(run.stdout)
    # An illegal action in training would have raised, and in a match it forfeits.
    assert run.returncode == 0, run.stderr
    assert 'on_illegal="raise"' in script.read_text()
    reports = re.findall(r"trained: \S+ \[(\S+), (\S+)\], (\d+) forfeited", run.stdout)
    (_, untrained_at_most, _), (trained_at_least, _, _) = reports
    assert float(trained_at_least) > max(float(untrained_at_most), 0.5) + 0.1
    assert [forfeited for *_, forfeited in reports] == ["0", "0"]
