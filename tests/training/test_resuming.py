"""Nothing is lost: real kills, Ctrl-C, and folders that are already in use."""

import random
import signal
import subprocess
import sys
import time

import pytest

import quatorze
from quatorze import InputError
from quatorze.training.run.folder import RunFolder
from tests.training_runs import flags, tiny_run

pytestmark = pytest.mark.slow
STEPS = 256 * 400


def start(out, *more):
    command = [sys.executable, "-m", "quatorze", "train", "piquet", "--out", out, *more]
    settings = flags(steps=STEPS, evaluations=100)
    return subprocess.Popen([*command, *settings], stderr=subprocess.PIPE, text=True)


def saved_steps(out):
    folder = RunFolder(out)
    return folder.read_checkpoint()[1].steps if (folder / "checkpoint.safetensors").exists() else -1


def wait_for_more(process, out, steps):
    while saved_steps(out) <= steps:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def test_a_run_goes_on_after_kills_and_ctrl_c(tmp_path):
    rng, steps, pool = random.Random(0), 0, set()
    for stop in (signal.SIGKILL, signal.SIGKILL, signal.SIGINT):
        with start(tmp_path, "--resume") as process:
            try:
                wait_for_more(process, tmp_path, steps)
                with pytest.raises(InputError, match="another process is training"):
                    quatorze.train("piquet", tmp_path, resume=True)
                time.sleep(rng.random() / 3)
                process.send_signal(stop)
                errors = process.communicate(timeout=120)[1]
            finally:
                process.kill()
        tensors, state = RunFolder(tmp_path).read_checkpoint()
        assert state.steps > steps and state.pool.keys() > pool
        # Adam has counted every minibatch since the very first process.
        assert tensors["optimiser/0/step"] == state.steps // 128
        steps, pool = state.steps, set(state.pool)
    assert process.returncode == 130 and "--resume" in errors and "Traceback" not in errors

    run = quatorze.train("piquet", tmp_path, resume=True, steps=steps + 512)
    evaluated = [row.steps for row in run.evaluations]
    assert run.steps == steps + 512 and evaluated == sorted(set(evaluated))
    assert len(list((tmp_path / "snapshots").iterdir())) == len(evaluated)
    assert quatorze.match("piquet", [run, run.latest], 2).games == 4


def test_what_a_kill_leaves_between_two_writes_is_mended(tmp_path):
    run = tiny_run("piquet", tmp_path)
    whole = {
        name: (tmp_path / name).read_bytes() for name in ("best.safetensors", "evaluations.csv")
    }
    litter = [tmp_path / ".latest.safetensors.0a1b.part", RunFolder(tmp_path).snapshot(9999)]
    for path in litter:
        path.write_bytes(b"half")
    for name in whole:
        (tmp_path / name).unlink()
    assert quatorze.train("piquet", tmp_path, resume=True).evaluations == run.evaluations
    assert whole == {name: (tmp_path / name).read_bytes() for name in whole}
    assert not any(path.exists() for path in litter)


class Watching:
    def __init__(self):
        self.hands = set()

    def act(self, observations, masks):
        dealt = observations[(observations[:, 36:72].sum(axis=1) == 0), :36]
        self.hands |= {hand.tobytes() for hand in dealt}
        return masks.argmax(axis=1)


def test_a_resumed_run_and_its_evaluations_deal_fresh_cards(tmp_path):
    first, later, evaluated_against, in_match = (Watching() for _ in range(4))
    evaluation = {"evaluate_against": [("evaluated_against", evaluated_against)]}
    tiny_run("piquet", tmp_path, opponent=first, **evaluation)
    tiny_run("piquet", tmp_path, opponent=later, **evaluation, resume=True, steps=2048)
    quatorze.match("piquet", [in_match, "greedy"], 20, workers=1)
    seen = [agent.hands for agent in (first, later, evaluated_against, in_match)]
    assert all(seen) and len(set().union(*seen)) == sum(map(len, seen))


def test_a_run_is_never_replaced_or_changed_unasked(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    policy = tiny_run("piquet", tmp_path).latest.read_bytes()
    with pytest.raises(InputError, match="already holds a run"):
        tiny_run("piquet", tmp_path, seed=1)
    with pytest.raises(InputError, match="has seed = 0, not 1"):
        tiny_run("piquet", tmp_path, seed=1, resume=True)
    with pytest.raises(InputError, match="unknown agent"):
        tiny_run("piquet", tmp_path, opponent="nobody", overwrite=True)
    assert (tmp_path / "latest.safetensors").read_bytes() == policy
    assert tiny_run("piquet", tmp_path, seed=1, overwrite=True).latest.read_bytes() != policy
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("name", ["checkpoint.safetensors", "snapshots/000000000512.safetensors"])
def test_a_run_with_a_part_missing_is_not_begun_again(name, tmp_path):
    best = tiny_run("piquet", tmp_path).best.read_bytes()
    (tmp_path / name).unlink()
    with pytest.raises(InputError, match="is missing"):
        quatorze.train("piquet", tmp_path, resume=True)
    assert (tmp_path / "best.safetensors").read_bytes() == best
