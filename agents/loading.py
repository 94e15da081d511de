"""From a name or an object to an agent, and to its player."""

import contextlib
import hashlib
import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from quatorze.agents.base import BaseAgent, WithChoose, check_game, has_choose, is_agent, player_of
from quatorze.agents.builtin import BuiltIn
from quatorze.agents.global_state import made_reproducibly
from quatorze.agents.names import LOOKAHEAD, SHIPPED, AgentRef, label_of, name_of, packaged_names
from quatorze.agents.player import Origin, Player, accepts, is_packaged
from quatorze.agents.tabular import Equilibrium, is_equilibrium
from quatorze.agents.user_code import CLASS, Namespace, UserCode, describe_error, source_files
from quatorze.envs.core.rules import Rules
from quatorze.envs.core.spec import GameSpec
from quatorze.envs.core.state import check_seed
from quatorze.support.errors import InputError, WrongType, quoted, unknown
from quatorze.support.waiting import watched

MIXTURE_FILE = "mixture.json"  # This is the agent of a league's folder.


def make_agent(name: Any, seed: int | None = None, **parameters: Any) -> Any:
    """Make an agent from its name.

    Args:
        name: A built-in, the path of a saved policy or a run, `sb3:path`, `file.py:Class` or
            `package.module:Class`. A file with one agent needs no `:Class`. Parameters may follow,
            as in `search:worlds=20`. A live Stable-Baselines3 model is taken too.
        seed: Fixes the agent's own randomness.
        **parameters: More parameters, which override those in the name.

    Returns:
        An object with `choose(view)`.
    """
    seed = None if seed is None else check_seed(seed)
    label = str(parameters.pop("label", label_of(name)))
    if _is_sb3_model(name):
        from quatorze.agents.neural.sb3 import from_model

        agent: Any = from_model(name, seed, parameters)
    elif (text := name_of(name)) is None:
        raise WrongType(f"an agent's name must be text or a path, not {quoted(name)}")
    else:
        ref = AgentRef.parse(text)
        agent = _make(ref, seed, ref.arguments | parameters)[0]
    if not has_choose(agent):
        agent = WithChoose(agent)
    with contextlib.suppress(AttributeError):  # A user's class may have no room for it.
        agent.label = label
    return agent


def load_agent(
    given: Any, spec: GameSpec, rules: Rules, seed: int | None = None, reproducible: bool = False
) -> Player:
    """The player of an agent, checked for this game.

    Args:
        given: A name, an object, a player, or a pair of a label and any of those.
        seed: Fixes a named agent's own randomness.
        reproducible: Make a named agent with the global generators freshly seeded.
    """
    obtain = partial(_obtain, given, seed)
    agent, origin = made_reproducibly(obtain) if reproducible else obtain()
    check_game(agent, spec.plain, rules)
    player = player_of(agent, label_of(given), origin).but(spec=spec.plain, rules=rules)
    # Its memory is kept by game id, and an object may also sit in another seat of the same game.
    shared = origin.name is None and player.traits.trusted and player.traits.tracks_games
    return player.copy() if shared else player


def load_member(given: Any, owner: str) -> Player:
    """The player of an agent inside another, such as a mixture."""
    agent, origin = _obtain(given, seed=0)
    if not is_agent(agent):
        raise WrongType(f"{quoted(given)} is no agent, so it cannot be a member of {owner}")
    player = player_of(agent, label_of(given), origin)
    # An object could also sit in another seat, with one memory for both.
    return player if origin.name else player.copy()


def shipped_players(spec: GameSpec, rules: Rules, quick: bool = False) -> Iterator[Player]:
    """The networks in the package that play under these rules, the strongest first."""
    for name in SHIPPED:
        try:
            player = load_agent((name, f"{name}:quick=true") if quick else name, spec, rules, 0)
        except InputError:
            continue
        yield player


def apart(players: Iterable[Player]) -> list[Player]:
    """The players of one table. An object in several seats is copied, so that no card passes."""
    seated: list[Player] = []
    for player in players:
        again = any(player.agent is earlier.agent for earlier in seated)
        seated.append(player.copy() if again else player)
    return seated


def as_agent(live: Any) -> Any:
    """An object in a form that plays: an SB3 model's policy, and anything else as it is."""
    return make_agent(live) if _is_sb3_model(live) and not is_agent(live) else live


def _is_sb3_model(given: object) -> bool:
    module = sys.modules.get("stable_baselines3.common.base_class")
    return isinstance(given, getattr(module, "BaseAlgorithm", ()))


def _obtain(given: Any, seed: int | None) -> tuple[Any, Origin]:
    while isinstance(given, tuple) and len(given) == 2:
        given = given[1]
    if isinstance(given, Player):
        return given.origin.make() if given.origin.make else given.agent, given.origin
    if (name := name_of(given)) is None:
        return _unwrapped(as_agent(given)), Origin()
    ref = AgentRef.parse(name)
    if ref.packaged and "seed" in ref.arguments:
        raise InputError(f"{name}: each game seeds its agents, so give the seed to the game")
    agent, origin = _make(ref, seed, ref.arguments)
    if is_packaged(agent):
        agent.label = ref.label
    return agent, origin


def _unwrapped(agent: Any) -> Any:
    return agent.agent if isinstance(agent, WithChoose) else agent


def _make(ref: AgentRef, seed: int | None, parameters: dict[str, Any]) -> tuple[Any, Origin]:
    head = ref.base.partition(":")[0].strip().lower()
    is_data = ref.is_sb3 or (ref.base and os.path.exists(os.path.expanduser(ref.base)))
    if ref.packaged:
        return _packaged(ref.packaged, seed, parameters), Origin(ref.text)
    if ref.is_module:
        return _from_code(UserCode.of_module(ref.path), ref, seed, parameters)
    if is_data:
        return _from_file(ref, seed, parameters), Origin(ref.text)
    if CLASS.fullmatch(ref.base) and head not in packaged_names():
        return _from_code(UserCode.of(ref.base, "agent"), ref, seed, parameters)
    if head in packaged_names():
        raise InputError(f"{quoted(ref.base)}: parameters are written as in {head}:name=value")
    if re.search(r"[/\\.]", ref.base):
        raise InputError(f"there is no file or folder {ref.base!r} to load an agent from")
    raise unknown("agent", ref.base, packaged_names())


def _packaged(name: str, seed: int | None, parameters: dict[str, Any]) -> Any:
    seed = parameters.pop("seed", seed)
    if name in SHIPPED:
        from quatorze.agents.neural.saved import Shipped

        return Shipped(name, seed, parameters)
    if name == LOOKAHEAD:
        # It loads its policy by name, so its module imports this one.
        lookahead = pkgutil.resolve_name("quatorze.agents.search.lookahead:Lookahead")
        return lookahead(seed=seed, **parameters)
    return BuiltIn(name, seed, **parameters)


def _from_file(ref: AgentRef, seed: int | None, parameters: dict[str, Any]) -> Any:
    path = ref.path
    if ref.is_sb3:
        from quatorze.agents.neural.sb3 import from_file  # This imports torch.

        return from_file(path, seed, parameters)
    if is_equilibrium(path):
        return Equilibrium(path, seed, parameters)
    if path.suffix.lower() == ".json" or os.path.isfile(path / MIXTURE_FILE):
        # A mixture loads its members by name, so its module imports this one.
        return pkgutil.resolve_name("quatorze.agents.mixture:Mixture.load")(path, seed, parameters)
    from quatorze.agents.neural.saved import load_policy

    return load_policy(path, seed, parameters)


def _from_code(
    code: UserCode, ref: AgentRef, seed: int | None, parameters: dict[str, Any]
) -> tuple[Any, Origin]:
    recipe, namespace = _Recipe(code, ref.base, seed, parameters, os.getcwd()), Namespace(code)
    agent = recipe.construct(namespace)
    return agent, Origin(ref.text, make=recipe, files=_file_hashes(agent, namespace))


def _only_agent(module: ModuleType, file: str) -> Any:
    """The one class or compiled heuristic that a module defines, not counting their bases."""
    found = {
        member: name
        for name, member in vars(module).items()
        if (isinstance(member, type) or is_packaged(member))
        and member.__module__ == module.__name__
        and _can_move(member)
    }
    bases = {base for member in found for base in getattr(member, "__mro__", ())[1:]}
    names = [name for member, name in found.items() if member not in bases]
    if not names:
        raise InputError(f"{file} defines no class with choose(view) or act(observations, masks)")
    if len(names) > 1:
        raise InputError(
            f"{file} defines several agents, {', '.join(names)}. Keep one, or name the class, "
            f"as in {file}:{names[0]}"
        )
    return getattr(module, names[0])


def _can_move(kind: Any) -> bool:
    """Beside an agent there may be a network with an `act` of another meaning."""
    act = getattr(kind, "act", None)
    if callable(act) and (accepts(act, 3) or accepts(act, 4)):
        return True
    return has_choose(kind) and kind.choose is not BaseAgent.choose


@dataclass(frozen=True)
class _Recipe:
    """Makes a user's named agent, in any process, from the code as it was first read."""

    code: UserCode
    base: str
    seed: int | None
    parameters: dict[str, Any]
    folder: str

    def __call__(self, namespace: Namespace | None = None) -> Any:
        # A worker may outlive a change of folder, and must read paths as the caller meant them.
        moved = self.folder != os.getcwd()
        with contextlib.chdir(self.folder) if moved else contextlib.nullcontext():
            return made_reproducibly(partial(self.construct, namespace or Namespace(self.code)))

    @watched(lambda recipe: f"{recipe.base}, which is loading,")
    def construct(self, namespace: Namespace) -> Any:
        kind, parameters = namespace.load(), self.parameters
        if not self.code.name:
            kind = _only_agent(kind, self.base)
        if not callable(kind):
            raise InputError(f"{self.base} is not a class")
        try:
            if self.seed is not None and "seed" in inspect.signature(kind).parameters:
                parameters = {"seed": self.seed, **parameters}
            with namespace.entered():
                agent = _unwrapped(kind(**parameters))
        except (Exception, SystemExit) as error:
            if isinstance(error, InputError) and is_packaged(kind):
                raise  # A compiled heuristic names itself, and the line.
            raise InputError(f"cannot make {self.base}: {describe_error(error)}") from error
        if not is_agent(agent):
            raise InputError(f"{self.base} needs choose(view) or act(observations, masks)")
        if self.seed is not None and callable(getattr(agent, "new_game", None)):
            with namespace.entered():
                agent.new_game(self.seed)
        return agent


def _file_hashes(agent: object, namespace: Namespace) -> dict[str, str]:
    """Hash the module of the agent's class or compiled function, and all that it imports."""
    home = (agent if is_packaged(agent) else type(agent)).__module__
    file = getattr(namespace.modules.get(home) or sys.modules.get(home), "__file__", None)
    if not file or home.startswith("quatorze."):
        return {}
    return {key: file_hash(path) for key, path in source_files(Path(file).resolve(), home).items()}


def file_hash(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
