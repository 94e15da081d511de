"""A notebook, in a real Jupyter kernel: its classes have no file, and cells are run again."""

import os

import pytest

from tests.training_runs import TINY

pytestmark = pytest.mark.notebook

AGENTS = """
import os, pathlib, time
import gymnasium, quatorze

PLACE = 0

class Chooser:
    def choose(self, view):
        return view.legal_moves()[PLACE]

class Actor:
    def act(self, observations, masks):
        pathlib.Path(f"process-{os.getpid()}").touch()
        return masks.argmax(1)

class Sleeper:
    def choose(self, view):
        time.sleep(600)
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    from jupyter_client import AsyncKernelManager
    from nbclient import NotebookClient
    from nbformat.v4 import new_notebook

    folder = tmp_path_factory.mktemp("notebook")
    manager = AsyncKernelManager(kernel_name="python3", ip="127.0.0.1")
    client = NotebookClient(new_notebook(), manager, timeout=300)
    variables = os.environ | {"IPYTHONDIR": str(folder / "ipython")}
    variables.pop("PYTEST_CURRENT_TEST")  # ipykernel would leave other processes' output alone
    with client.setup_kernel(cwd=str(folder), env=variables, cleanup_kc=True):
        yield client


@pytest.fixture
def run(kernel):
    """Runs a cell, and returns what it printed. An error or a warning fails the test."""
    from nbformat.v4 import new_code_cell

    def run_cell(source):
        cells = kernel.nb.cells
        cells.append(new_code_cell(source))
        outputs = kernel.execute_cell(cells[-1], len(cells) - 1).outputs
        printed, errors = (
            "".join(output.text for output in outputs if output.get("name") == stream)
            for stream in ("stdout", "stderr")
        )
        assert all("compiling kernels" in line for line in errors.splitlines()), errors
        return printed.strip()

    run_cell(AGENTS)
    return run_cell


def match(arguments=""):
    return f"""
result = quatorze.match("piquet", [Chooser(), Actor()], {arguments})
print(result.games, result.forfeited, result.margin)
"""


def test_agents_from_cells_play_the_same_in_workers_and_under_a_time_limit(run):
    alone = run(match("deals=8, workers=1"))
    assert alone.startswith("16 0 ")
    assert run(match("deals=8, workers=2")) == alone
    assert int(run("print(len(list(pathlib.Path().glob('process-*'))))")) > 1
    assert run(match("deals=8, workers=2, move_timeout=60")) == alone


def test_an_agent_that_hangs_forfeits_and_the_kernel_lives(run):
    cell = """
import warnings
with warnings.catch_warnings(record=True) as said:
    result = quatorze.match("piquet", [Sleeper(), "greedy"], deals=1, move_timeout=0.5)
print(result.forfeited, result.score, [warning.category.__name__ for warning in said])
"""
    assert run(cell) == "2 0.0 ['ForfeitWarning']"


@pytest.mark.parametrize("where", ["workers=2", "move_timeout=60"])
def test_an_edited_cell_is_what_plays(run, where):
    before = run(match(f"deals=8, {where}"))
    run(AGENTS.replace("[PLACE]", "[-1]"))
    assert before != run(match(f"deals=8, {where}")) == run(match("deals=8, workers=1"))


def test_a_stored_match_goes_on_after_a_cell_is_run_again_but_not_after_an_edit(run):
    from nbclient.exceptions import CellExecutionError

    run(match("deals=2, out='stored'"))
    run(AGENTS)
    assert run(match("deals=4, out='stored'")) == run(match("deals=4"))
    for old, new in [("[PLACE]", "[-1]"), ("PLACE = 0", "PLACE = -1")]:
        run(AGENTS.replace(old, new))
        with pytest.raises(CellExecutionError, match="has changed"):
            run(match("deals=6, out='stored'"))


def test_an_environment_plays_and_draws(run):
    cell = """
env = gymnasium.make("quatorze/Piquet-v0", opponent=Chooser(), render_mode="rgb_array")
env.reset(seed=0)
while not any(env.step(env.action_masks().argmax())[2:4]):
    pass
print(env.unwrapped.game.over, env.render().ndim, env.unwrapped.game.scores)
"""
    assert run(cell).startswith("True 3 ")
    assert run(cell) == run(cell)


def test_training_reports_its_progress_and_can_be_run_again(run):
    cell = f"""
trained = quatorze.train(
    "piquet", "run", opponent=Actor(), overwrite=True, progress=lambda now: print(now.done),
    **{TINY},
)
print(quatorze.match("piquet", [trained, Chooser()], deals=2, workers=2).forfeited)
"""
    printed = run(cell)
    *steps, forfeited = map(int, printed.split())
    assert steps == sorted(steps) and steps[-1] == TINY["steps"] and forfeited == 0
    assert run(cell) == printed
