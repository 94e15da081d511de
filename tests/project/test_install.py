"""The package works when it is installed away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.install


def run(*command, cwd, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a new repository, so that uncommitted work is tested too."""
    copy = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0")[
        :-1
    ]:
        if os.path.lexists(ROOT / name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Test"]):
        run("git", *command, cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_install(source, repository, tmp_path):
    if source == "wheel":  # by way of the sdist
        run(sys.executable, "-m", "build", "--outdir", tmp_path, repository, cwd=tmp_path)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        requirement = f"git+{repository.as_uri()}"
    home = tmp_path / "venv"
    venv.create(home)
    python = home / "bin" / "python"
    # The dependencies are borrowed, since torch takes minutes to install. A path that is added
    # in this way does not run its .pth files, so the editable checkout stays out of reach.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = (python, "-m", "pip", "install", "-c", ROOT / "constraints.txt")
    run(*pip, "--ignore-installed", "--no-deps", requirement, cwd=tmp_path)
    run(*pip, "--no-index", "quatorze", cwd=tmp_path)  # its dependencies are met

    where = "import quatorze.envs.core.game as game; print(game.__file__)"
    assert Path(run(python, "-c", where, cwd=tmp_path).strip()).is_relative_to(packages)
    assert not {"envs", "agents", "training", "benchmarks", "tests"} & set(os.listdir(packages))
    demo = (home / "bin" / "quatorze", "demo", "--steps", "20000", "--deals", "20", "--out", "demo")
    shown = run(*demo, cwd=tmp_path, QUATORZE_CACHE_DIR=str(tmp_path / "cache"))
    assert "trained" in shown
    for game in ("piquet", "le14"):
        assert json.loads((tmp_path / "demo" / game / "results.json").read_text())["game"] == game
