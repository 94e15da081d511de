"""Draws piquet.png and le14.png beside this file."""

from pathlib import Path

import pettingzoo
from PIL import Image

import quatorze

# The seed, the number of moves made, and the rules
POSITIONS = {"piquet": (35, 7, {}), "le14": (1, 33, {"num_players": 3})}

for name, (seed, moves, rules) in POSITIONS.items():
    game, agent = quatorze.new_game(name, seed, **rules), quatorze.make_agent("greedy")
    for _ in range(moves):
        game.play(agent.choose(game.view()))
    env = pettingzoo.make("aec", f"quatorze/{name}-v0", render_mode="rgb_array", **rules)
    env.reset(options={"record": game.record()})
    picture = Image.fromarray(env.render()).quantize(256, Image.Quantize.FASTOCTREE)
    picture.save(Path(__file__).with_name(f"{name}.png"), optimize=True)
