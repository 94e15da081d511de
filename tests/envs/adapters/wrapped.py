"""The libraries' wrappers, and short games through each of them."""

import copy
import inspect
import random
from functools import partial
from importlib import import_module

import gymnasium
import numpy as np
import pettingzoo
import torch
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from pettingzoo.utils import conversions
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper

import quatorze
from tests.playing import one_seat, pick, picks, vector

MODULES = {
    "Gymnasium": "gymnasium.wrappers",
    "Gymnasium vector": "gymnasium.wrappers.vector",
    "SB3": "stable_baselines3.common.vec_env",
    "PettingZoo": "pettingzoo.utils.wrappers",
    "SuperSuit": "supersuit",
}
CONVERSIONS = ["aec_to_parallel", "parallel_to_aec", "turn_based_aec_to_parallel"]
SUPERSUIT = ["agent_indicator_v0", "dtype_v0", "frame_stack_v1"]
SEEDS, STEPS = [5, 6, 7], 45


def listed(library):
    """The names of all the wrappers that the library offers."""
    if library == "SuperSuit":
        return SUPERSUIT
    module = import_module(MODULES[library])
    if library == "SB3":
        classes = dict(inspect.getmembers(module, inspect.isclass))
        return [name for name, kind in classes.items() if VecEnvWrapper in kind.__mro__[1:]]
    extra = CONVERSIONS if library == "PettingZoo" else []
    return [name for name in module.__all__ if name != "vector"] + extra


def double(value):
    return value + value


def arguments(library, name, game):
    """What the wrapper is given after the environment."""
    size, single = quatorze.definition(game).observation.size, gymnasium.wrappers
    space = [None] if library == "Gymnasium" else []
    name = name.replace("Parallel", "").removesuffix("V1")
    return {
        "AddWhiteNoise": [0.1],
        "ArrayConversion": [np, torch],
        "ClipReward": [-0.5, 0.5],
        "DelayObservation": [1],
        "DiscretizeAction": [2],
        "DiscretizeObservation": [2, True],
        "DtypeObservation": [np.float32],
        "FilterObservation": [["hand"]],
        "FrameSkip": [2],
        "FrameStackObservation": [2],
        "MaxObservation": [2],
        "MultiEpisodeEnv": [2],
        "NanNoop": [0],
        "ObstructView": [0.1, 4],
        "RecordVideo": ["videos", None, lambda step: step == 0, 2],
        "RepeatAction": [2],
        "RescaleAction": [0, 1],
        "RescaleObservation": [0.0, 1.0],
        "ReshapeObservation": [(1, size)],
        "ResizeObservation": [(8, 8)],
        "ScaleAction": [2.0],
        "StickyAction": [0.9],
        "TerminateIllegalWrapper": [-1],
        "TimeLimit": [5],
        "TransformAction": [copy.copy, *space],
        "TransformObservation": [copy.copy, *space],
        "TransformReward": [double],
        "VecExtractDictObs": ["observation"],
        "VecFrameStack": [2],
        "VecVideoRecorder": ["videos", lambda step: step == 1, 2],
        "VectorizeTransformAction": [partial(single.TransformAction, func=int, action_space=None)],
        "VectorizeTransformObservation": [single.FlattenObservation],
        "VectorizeTransformReward": [partial(single.TransformReward, func=double)],
        "dtype_v0": [np.float32],
    }.get(name, [])


def wrap(library, name, game, env):
    module = conversions if name in CONVERSIONS else import_module(MODULES[library])
    return getattr(module, name)(env, *arguments(library, name, game))


def values(given):
    """What `==` can compare across types of array, without clocks or rows that are flagged out."""
    if isinstance(given, dict):
        return {
            key: values(flagged(value, given.get(f"_{key}")))
            for key, value in given.items()
            if key not in ("t", "_t")
        }
    if isinstance(given, np.ndarray) and given.size > 10**5:  # a picture
        return int(given.sum())
    if hasattr(given, "tolist"):
        return values(given.tolist()) if given.dtype == object else given.tolist()
    return [values(item) for item in given] if isinstance(given, list | tuple) else given


def flagged(value, flags):
    return value if flags is None or isinstance(value, dict) else value[flags]


def check_fit(observation, space):
    """A learner stores observations in the shape and dtype of the space."""
    if isinstance(space, spaces.Dict):
        for key in space:
            check_fit(observation[key], space[key])
    else:
        array = np.asarray(observation)
        assert array.shape == space.shape and np.array_equal(array.astype(space.dtype), array)


def action_for(env, action):
    """The wrappers that convert arrays take actions of the kind that they give."""
    kind = type(env).__name__
    return torch.tensor(action) if kind in ("ArrayConversion", "NumpyToTorch") else action


def play_single(env, steps):
    rng, seen, over = random.Random(0), [env.reset(seed=SEEDS[0])], False
    for _ in range(steps):
        if over:
            seen.append(env.reset())
        seen.append(env.step(action_for(env, pick(env.unwrapped.action_masks(), rng))))
        check_fit(seen[-1][0], env.observation_space)
        over = any(seen[-1][2:4])
    env.render()
    return seen


def play_vector(env, steps):
    rng, seen, inner = random.Random(0), [env.reset(seed=SEEDS)], env.unwrapped
    for _ in range(steps):
        masks = np.array(
            inner.call("action_masks") if isinstance(inner, SyncVectorEnv) else inner.action_masks()
        )
        masks[~masks.any(axis=1), 0] = True  # the next step ignores a finished game's action
        seen.append(env.step(action_for(env, picks(masks, rng))))
        check_fit(seen[-1][0], env.observation_space)
        over = np.array(values(seen[-1][2])) | np.array(values(seen[-1][3]))
        if over.any() and inner.autoreset_mode.value == "Disabled":
            seen.append(env.reset(options={"reset_mask": over}))
    return seen


def play_sb3(env, steps):
    env.seed(SEEDS[0] if isinstance(env.unwrapped, DummyVecEnv) else SEEDS)
    rng, seen = random.Random(0), [env.reset()]
    for _ in range(steps):
        observations, rewards, dones, infos = env.step(picks(env.env_method("action_masks"), rng))
        check_fit(observations[0], env.observation_space)
        for index in np.flatnonzero(dones):  # ours is the mask that goes with the new observation
            del infos[index]["action_mask"]
        seen.append(copy.deepcopy((observations, rewards, dones, infos)))
    return seen


def legal_action(observation, info, rng):
    """By the mask that the wrapper shows. An agent that is not to move has none to give."""
    mask = (observation if isinstance(observation, dict) else info)["action_mask"]
    return pick(mask, rng) if mask.any() else 0


def play_aec(env, steps):
    rng, seen = random.Random(0), []
    env.reset(seed=SEEDS[0])
    for _ in range(steps):
        if not env.agents:
            env.reset()
        seen.append(env.last())
        observation, _, *over, info = seen[-1]
        check_fit(observation, env.observation_space(env.agent_selection))
        env.step(None if any(over) else legal_action(observation, info, rng))
    return seen


def play_parallel(env, steps):
    rng, seen = random.Random(0), [env.reset(seed=SEEDS[0])]
    for _ in range(steps):
        if not env.agents:
            seen.append(env.reset())
        observations, *_, infos = seen[-1]
        for agent in env.agents:
            check_fit(observations[agent], env.observation_space(agent))
        seen.append(env.step({a: legal_action(observations[a], infos[a], rng) for a in env.agents}))
    return seen


def make(library, name, game, sync, options):
    """Our environment for this wrapper or, with `sync`, the library's own of our single ones."""
    if library == "Gymnasium":
        return one_seat(game, **options)
    if library == "Gymnasium vector" and sync:
        mode = options.pop("autoreset_mode", "SameStep")
        return SyncVectorEnv([lambda: one_seat(game, **options)] * len(SEEDS), autoreset_mode=mode)
    if library == "Gymnasium vector":
        return vector(game, len(SEEDS), **options)
    if library == "SB3" and sync:
        return DummyVecEnv([lambda: Monitor(one_seat(game, **options))] * len(SEEDS))
    if library == "SB3":
        return quatorze.make_vec_env(game, len(SEEDS), **options)
    form = "parallel" if "Parallel" in name or name == "parallel_to_aec" else "aec"
    return pettingzoo.make(form, f"quatorze/{game}-v0", **options)


def play(library, name, game, sync=False, **options):
    """Everything that legal play through the wrapper returns. No name means no wrapper."""
    short = {"max_turns": 12} if game == "le14" else {}
    env = make(library, name, game, sync, {"on_illegal": "raise", **short, **options})
    env = wrap(library, name, game, env) if name else env
    drivers = {"Gymnasium": play_single, "Gymnasium vector": play_vector, "SB3": play_sb3}
    other = play_parallel if isinstance(env, pettingzoo.ParallelEnv) else play_aec
    try:
        steps = 2 if options.get("render_mode") else STEPS
        return values(drivers.get(library, other)(env, steps))
    finally:
        env.close()
