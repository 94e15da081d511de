"""Matches inside researchers' own pools and threads, and beside their own queries."""

import contextlib
import os
import random
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import quatorze
from quatorze.benchmarks.match import store
from tests.bots import bot, command, timeless

SCRIPT = """
import multiprocessing, sys, quatorze
from concurrent.futures import ProcessPoolExecutor

def score(workers):
    result = quatorze.match("piquet", [sys.argv[1], "greedy"], 3, workers=workers)
    return result.margin, result.forfeited

if __name__ == "__main__":
    fork = multiprocessing.get_context("fork")
    with fork.Pool(1) as pool:
        found = pool.map(score, [1, 2])
    found.append(score(1))
    with ProcessPoolExecutor(1, fork) as pool:
        found.append(pool.submit(score, 1).result())
    print(len(set(found)), found[0][1])
"""


@pytest.mark.slow
def test_a_named_agent_plays_in_a_pool_and_in_a_fork_after_a_match(tmp_path):
    (script := tmp_path / "study.py").write_text(SCRIPT)
    line = [sys.executable, script, bot("Dice")]
    done = subprocess.run(line, capture_output=True, text=True, timeout=600)
    assert done.stdout.split() == ["1", "0"], done.stderr


@pytest.mark.slow
def test_it_plays_with_a_long_temporary_folder(tmp_path):
    (long := tmp_path / ("t" * 100)).mkdir()
    done = command("match", "piquet", bot("First"), "greedy", "--deals", 2, TMPDIR=str(long))
    assert done.returncode == 0 and "FORFEITED" not in done.stdout, done.stderr


@pytest.mark.slow
def test_matches_in_threads_give_what_they_give_alone():
    def play(agent):
        return timeless(quatorze.match("piquet", [agent, "random"], 12))

    agents = [bot("Dice"), bot("BatchDice"), "heuristic", "pretrained"] * 2
    main = sys.modules["__main__"]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(play, agents)) == list(map(play, agents[:4])) * 2
    assert sys.modules["__main__"] is main


def test_a_match_waits_for_a_half_read_query_and_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(store, "_PATIENCE", 0.02)
    quatorze.match("piquet", ["greedy", "random"], 60, out=tmp_path)
    reader = sqlite3.connect(tmp_path / store.FILE, check_same_thread=False)
    with contextlib.closing(reader):
        cursor = reader.execute("SELECT * FROM chunks")
        cursor.fetchone()
        threading.Timer(0.5, cursor.close).start()
        assert quatorze.match("piquet", ["greedy", "random"], 200, out=tmp_path).deals == 200
    assert capsys.readouterr().err.count("waiting for another program") == 1


def test_damage_anywhere_in_the_file_gives_one_clear_message(tmp_path):
    quatorze.match("piquet", ["greedy", "random"], 2, out=tmp_path)
    path, rng, refused = tmp_path / store.FILE, random.Random(0), 0
    whole = path.read_bytes()
    for place in rng.sample([place for place, byte in enumerate(whole) if byte], 150):
        for use in (
            lambda: quatorze.match("piquet", ["greedy", "random"], 3, out=tmp_path),
            lambda: list(quatorze.open_results(tmp_path).games()),
            lambda: list(quatorze.open_results(tmp_path).records()),
        ):
            path.write_bytes(whole[:place] + bytes([rng.randrange(256)]) + whole[place + 1 :])
            try:
                use()
            except quatorze.InputError as error:
                refused += os.fspath(tmp_path) in str(error)
    assert refused > 100
