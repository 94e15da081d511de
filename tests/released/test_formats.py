"""Files of every format version open whole. Those in stored/ are never written again."""

import json
import shutil
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import quatorze
from quatorze.agents.neural.saved import FOLDERS


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(Path(__file__).parents[1] / "stored", tmp_path / "stored"))


@pytest.mark.slow
def test_a_run_of_version_1_resumes_and_its_policies_play(stored):
    policy = stored / "run-1" / "snapshots" / "000000000512.safetensors"
    assert quatorze.match("piquet", [policy, "greedy"], 2).games == 4
    run = quatorze.train("piquet", stored / "run-1", resume=True, steps=768)
    assert [row.steps for row in run.evaluations] == [0, 512, 768]


@pytest.mark.slow
def test_a_run_of_version_2_resumes_and_its_policies_have_values(stored):
    policy = stored / "run-2" / "snapshots" / "000000000512.safetensors"
    view = quatorze.new_game("piquet", 0).view()
    assert quatorze.inspect(policy, view).value == pytest.approx(-0.0261, abs=1e-4)
    run = quatorze.train("piquet", stored / "run-2", resume=True, steps=768)
    assert [row.steps for row in run.evaluations] == [0, 512, 768]
    assert -1 < quatorze.inspect(run.latest, view).value < 1


@pytest.mark.slow
def test_a_run_of_version_3_resumes_with_the_code_that_it_holds(stored, monkeypatch):
    monkeypatch.chdir(stored)
    policy, view = "run-3/snapshots/000000000512.safetensors", quatorze.new_game("piquet", 0).view()
    assert quatorze.inspect(f"{policy}:trust=true", view).value == pytest.approx(-0.0289, abs=1e-4)
    run = quatorze.train("piquet", "run-3", resume=True, trust=True, steps=768)
    assert [row.steps for row in run.evaluations] == [0, 512, 768]
    assert (run.config.hide, run.config.algorithm) == (["led"], "mmd")
    assert run.config.algorithm_options["kl_coef"] < 1 and not run.config.critic_sees_state


def test_results_of_version_1_give_their_games(stored):
    results = quatorze.open_results(stored / "results-1")
    records = [results.record(row["id"]) for row in results.games()]
    games = [quatorze.from_record(record) for record in records]
    assert [game.scores for game in games] == [record["result"]["scores"] for record in records]
    assert (
        len(games) == 6 and sum(game.winner == number % 2 for number, game in enumerate(games)) == 4
    )


@pytest.mark.parametrize(
    ("folder", "game", "rules", "earlier"),
    [
        (
            "results-2-expert",
            "piquet",
            {"target": 100},
            f"{FOLDERS}/expert/piquet-classic.safetensors:",
        ),
        ("results-2-le14-expert", "le14", {}, "expert:quick=true,"),
    ],
)
def test_results_of_an_earlier_expert_open_and_go_on_only_with_its_network(
    stored, folder, game, rules, earlier
):
    out = stored / folder
    assert len(list(quatorze.open_results(out).games())) == 20
    with pytest.raises(quatorze.InputError, match="the agent expert has changed"):
        quatorze.tournament(game, ["expert", "greedy"], 12, rules=rules, out=out)
    quatorze.tournament(game, [f"{earlier}label=expert", "greedy"], 12, rules=rules, out=out)
    assert len(list(quatorze.open_results(out).games())) == 24


def test_results_of_lookahead_go_on_only_where_its_network_is_the_same(stored):
    def go_on(folder, game, **rules):
        agents = ["lookahead:worlds=2,candidates=2", "greedy"]
        quatorze.tournament(game, agents, 2, rules=rules, out=stored / folder, workers=1)
        return len(list(quatorze.open_results(stored / folder).games()))

    assert go_on("results-2-le14-lookahead", "le14") == 4
    with pytest.raises(quatorze.InputError, match="has changed"):
        go_on("results-2-target-lookahead", "piquet", target=50)


def test_a_dataset_of_version_1_reads(stored):
    rows = quatorze.read_dataset(stored / "dataset-1")
    assert rows["observations"].shape == (30, 413)
    assert rows["masks"][range(30), rows["actions"]].all()


def test_a_mixture_of_version_1_plays(stored):
    assert quatorze.make_agent(stored / "mixture-1").weights == [0.25, 0.75]
    assert quatorze.match("piquet", [stored / "mixture-1", "greedy"], 2).games == 4


@pytest.mark.slow
def test_a_recurrent_run_of_version_4_resumes_with_its_algorithm_and_that_ones_state(stored):
    policy, view = "run-4/snapshots/000000000512.safetensors", quatorze.new_game("piquet", 0).view()
    assert quatorze.inspect(stored / policy, view).value == pytest.approx(0.0037, abs=1e-4)
    run = quatorze.train("piquet", stored / "run-4", resume=True, trust=True, steps=768)
    assert [row.steps for row in run.evaluations] == [0, 512, 768]
    log = EventAccumulator(str(run.path / "tensorboard")).Reload()
    assert [event.value for event in log.Scalars("train/updates")] == [3]


@pytest.mark.slow
def test_a_sweep_of_version_2_gives_its_row_again(stored):
    out = stored / "sweep-2"
    (before,) = json.loads((out / "sweep.json").read_text())["rows"]
    given = {"arms": {"ppo 基线": {}}, "config": out / "runs/ppo/seed-0/config.toml"}
    (row,) = quatorze.sweep("piquet", out, seeds=[0], deals=50, **given)
    assert row.score == before["score"] and not (out / "runs/ppo/seed-0/snapshots").exists()


@pytest.mark.parametrize("version", [1, 2])
def test_a_study_goes_on_only_on_its_own_terms(version, stored):
    def tune(agent="heuristic", high=20.0, **rules):
        given = {"trials": 4, "deals": 20, "test_deals": 2, "seed": 5, "workers": 1, **rules}
        return quatorze.tune("piquet", agent, {"elder_draw": (2.0, high)}, out=out, **given)

    out = stored / f"study-{version}"
    before = json.loads((out / "study.json").read_text())["trials"]
    for change in ({"agent": "heuristic:ace=2"}, {"high": 30.0}, {"trio_points": 3}):
        with pytest.raises(quatorze.InputError, match="never mixed"):
            tune(**change)
    assert tune().trials == 4
    assert json.loads((out / "study.json").read_text())["trials"][:3] == before
