"""The benchmark's protocol, its divisions and its scoreboard."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import quatorze
from quatorze import InputError
from quatorze.benchmarks.scoreboard import read_entry
from quatorze.benchmarks.tracks import TRACKS
from quatorze.cli import app
from quatorze.training import divisions
from tests.bots import First
from tests.training_runs import TINY, tiny_run

ROOT = Path(__file__).parents[2]
SHIPPED = [read_entry(path) for path in sorted((ROOT / "scoreboard").glob("*.json"))]
FROZEN = ROOT / "tests" / "stored" / "benchmark-1.json"


def opponents_games(track):
    """The moves of both opponents, in the track's first deal."""
    schedule, games = TRACKS[track].schedule, {}
    for name in ("heuristic", "pretrained"):
        game, agent = schedule.replay([], 0, [])[0], quatorze.make_agent(name, seed=0)
        while not game.over:
            game.play(agent.choose(game.view()))
        games[name] = game.record()
    return games


@pytest.mark.parametrize("track", [name for name, track in TRACKS.items() if track.deals])
def test_the_deals_the_rules_and_the_opponents_are_frozen(track):
    assert opponents_games(track) == json.loads(FROZEN.read_text())[track]


@pytest.mark.parametrize(
    "row",
    [row for row in SHIPPED if row.declared],
    ids=lambda row: f"{row.track}-{row.agent}",
)
def test_a_part_of_each_shipped_agents_entry_plays_again(row):
    _, _, track, agent, *_ = shlex.split(row.command)
    again = quatorze.evaluate(track, agent, 1 if row.deals else None, workers=1)
    assert again.hash == row.hash
    assert again.first_deals == pytest.approx(row.first_deals[:1])
    assert again.exploitability == pytest.approx(row.exploitability)


def test_the_page_and_the_readme_are_those_of_the_folder(tmp_path):
    files = [
        Path(shutil.copy(ROOT / name, tmp_path)) for name in ("docs/scoreboard.md", "README.md")
    ]
    before = [path.read_text() for path in files]
    quatorze.scoreboard(ROOT / "scoreboard", *files)
    assert [path.read_text() for path in files] == before


def test_the_score_is_the_mean_against_both_on_deals_that_no_match_has():
    entry = quatorze.evaluate("le14-4", "pretrained", 10)
    assert entry.opponents["pretrained"] == pytest.approx(0.25)
    assert entry.score == pytest.approx(np.mean(list(entry.opponents.values())))
    assert entry.score == pytest.approx(np.mean(entry.first_deals))
    assert not entry.is_whole and "only the first 10 deals" in entry.report().headline
    ours = TRACKS["piquet"].schedule
    others = [
        type(ours)(ours.spec, ours.rules, 0, purpose) for purpose in ("evaluation", "validation")
    ]
    assert ours.key() not in [schedule.key() for schedule in others]


@pytest.mark.slow
def test_the_division_is_read_from_the_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(divisions, "STEPS", 256)
    monkeypatch.setattr(divisions, "SEEDS", 2)
    rules = TRACKS["mini"].rules
    settings = TINY | {"steps": 256, "rules": rules, "exact_evaluation": False, "evaluations": 1}
    quatorze.train_seeds("piquet", tmp_path / "ppo", [0, 1], workers=1, **settings)
    entry = quatorze.evaluate("mini", tmp_path / "ppo", out=tmp_path / "board" / "ppo.json")
    assert (entry.division, entry.declared, entry.cost) == ("3M", False, "2 x 256 steps")
    assert entry.settings["width"] == 8 and [
        steps for steps, _ in entry.curve[next(iter(entry.curve))]
    ] == [0, 256]
    drawing = f"{tmp_path / 'ppo' / 'seed-0' / 'latest.safetensors'}:deterministic=false"
    exact = quatorze.exploit("piquet", drawing, exact=True, rules=rules).exploitability
    assert next(iter(entry.seeds.values())) == pytest.approx(exact)
    quatorze.scoreboard(tmp_path / "board", tmp_path / "page.md")
    assert "page.png" in (tmp_path / "page.md").read_text() and (tmp_path / "page.png").exists()
    assert quatorze.evaluate("mini", tmp_path / "ppo" / "seed-0").division == "Open"
    for changed, why in [
        ({"warm_start": "greedy", "warm_start_steps": 256}, "no teacher"),
        ({"opponent": "greedy"}, "self-play alone"),
        ({"evaluate_against": ["heuristic"]}, "an opponent of the benchmark"),
        ({"rules": {"variant": "mini"}}, "other rules"),
    ]:
        quatorze.train_seeds("piquet", tmp_path / why, [0, 1], workers=1, **settings | changed)
        with pytest.raises(InputError, match=why):
            quatorze.evaluate("mini", tmp_path / why, division="3M")


@pytest.mark.slow
def test_a_policy_of_q_values_never_samples_so_mini_scores_it_as_it_plays(tmp_path):
    run = tiny_run("piquet", tmp_path, algorithm="dmc", rules=TRACKS["mini"].rules, evaluations=1)
    as_played = quatorze.exploit("piquet", run.latest, exact=True, rules=TRACKS["mini"].rules)
    entry = quatorze.evaluate("mini", run.latest)
    assert entry.exploitability == pytest.approx(as_played.exploitability)
    twins = [f"{run.latest}:deterministic=false", run.latest]
    assert quatorze.match("piquet", twins, 50, rules=TRACKS["mini"].rules).margin == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "mmd", "algorithm_options": {"kl_coef": 0.5}, "learning_rate": 0.001},
        {"opponent": "random", "critic_sees_state": False, "hide": ["discards"]},
        {"mix": {"self": 1, "sets": 1}, "evaluate_against": ["greedy", "heuristic:ace=3,rank=1"]},
    ],
)
def test_the_command_of_a_runs_entry_trains_it_again(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = TINY | {"steps": 256, "seed": 3, "rules": {"target": 100}, "evaluations": 1} | settings
    quatorze.train("piquet", "my run", **given)
    entry = quatorze.evaluate("piquet-100", "my run", 2, workers=1)
    shutil.rmtree("my run")
    training, evaluating = (shlex.split(part)[1:] for part in entry.command.split(" && "))
    assert CliRunner().invoke(app, training).exit_code == 0
    again = json.loads(CliRunner().invoke(app, [*evaluating, "--json"]).stdout)
    assert (again["hash"], again["command"]) == (entry.hash, entry.command)


@pytest.fixture
def board(tmp_path):
    for label, agent in {"a | b": "greedy", "c": "greedy", "<d>": First()}.items():
        out = tmp_path / "board" / f"{len(label)}.json"
        quatorze.evaluate("piquet", (label, agent), 100, cost="none", division="3m", out=out)
    return tmp_path / "board"


def test_the_page_marks_rows_that_are_not_told_apart_and_keeps_text_as_text(board, tmp_path):
    (table,) = quatorze.scoreboard(board, tmp_path / "page.md").report().body
    assert [row[-2] for row in table.rows] == ["2", "1", ""]
    page = (tmp_path / "page.md").read_text()
    assert r"a \| b" in page and r"\<d\>" in page and "3M, declared" in page
    assert "the first 100" in page
    (tmp_path / "notes.md").write_text("mine")
    with pytest.raises(InputError, match="needs the lines"):
        quatorze.scoreboard(board, tmp_path / "notes.md")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"protocol": 2}, "it is of protocol 2"),
        ({"track": "bridge"}, "unknown track"),
        ({"score": 0.99, "interval": [0.98, 1]}, "not the mean"),
        ({"score": float("nan")}, "score"),
        ({"interval": [0, 0.001]}, "interval"),
        ({"deals": 10**6}, "deals"),
        ({"opponents": {"greedy": 0.5}}, "opponents"),
        ({"division": "1M"}, "division"),
        ({"cost": " "}, "cost"),
        ({"hash": None}, "hash"),
        ({"agent": "a | b"}, "both enter"),
    ],
)
def test_a_malformed_entry_is_refused_by_file_and_field(change, message, board):
    path = board / "1.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=f"1.json.*{message}"):
        quatorze.scoreboard(board)


def test_the_summary_leaves_out_a_leader_that_played_only_some_deals(tmp_path):
    for agent in ("search", "expert"):
        shutil.copy(ROOT / "scoreboard" / f"piquet-100-{agent}.json", tmp_path)
    board = quatorze.scoreboard(tmp_path)
    assert [row.agent for row in board.rows] == ["search", "expert"]
    assert "expert" in board.summary().markdown() and "search" not in board.summary().markdown()


def test_bad_input_is_refused_before_any_game(board):
    for arguments, more, message in [
        (["chess", "greedy"], {}, "unknown track"),
        (["mini", "greedy", 5], {}, "mini has 0 deals to play"),
        (["mini", "expert"], {}, "no policy for piquet"),
        (["piquet", "greedy"], {"out": board / "1.json"}, "--overwrite"),
    ]:
        with pytest.raises(InputError, match=message):
            quatorze.evaluate(*arguments, **more)
