"""Piquet, as the shared code sees it."""

from quatorze.envs.core.spec import GameSpec, Kernels
from quatorze.envs.piquet.encoding import HIDDEN, OBSERVATION, observe, reveal, write_mask
from quatorze.envs.piquet.enumeration import ENUMERATION
from quatorze.envs.piquet.figures import FIGURES, count_action
from quatorze.envs.piquet.hidden.past import rewind
from quatorze.envs.piquet.hidden.places import hidden_places
from quatorze.envs.piquet.hidden.redaction import redact
from quatorze.envs.piquet.hidden.resampling import resample
from quatorze.envs.piquet.history import EVENTS, action_events, opening_events
from quatorze.envs.piquet.options import PiquetRules
from quatorze.envs.piquet.rules import apply, deal, margin, score, start
from quatorze.envs.piquet.state import ACTIONS, DISCARD, STATE
from quatorze.envs.piquet.text import notation, referee
from quatorze.envs.piquet.text.commentary import comment
from quatorze.envs.piquet.text.drawing import describe
from quatorze.envs.piquet.text.narration import narrate
from quatorze.envs.piquet.text.prompting import prompt
from quatorze.envs.piquet.text.rulebook import rules_text
from quatorze.envs.piquet.view import PiquetView

SPEC = GameSpec(
    name="piquet",
    title="Piquet",
    rules=PiquetRules,
    kernels=Kernels(
        STATE=STATE,
        ACTIONS=ACTIONS,
        PUBLIC_ACTIONS=DISCARD,
        MARGIN_UNIT=100.0,
        start=start,
        deal=deal,
        apply=apply,
        score=score,
        margin=margin,
        observe=observe,
        reveal=reveal,
        write_mask=write_mask,
        redact=redact,
        resample=resample,
        count_action=count_action,
        opening_events=opening_events,
        action_events=action_events,
    ),
    observation=OBSERVATION,
    hidden=HIDDEN,
    events=EVENTS,
    figures=FIGURES,
    view=PiquetView,
    notation=notation,
    referee=referee,
    narrate=narrate,
    comment=comment,
    draw=describe,
    rules_text=rules_text,
    prompt=prompt,
    rewind=rewind,
    hidden_places=hidden_places,
    enumeration=ENUMERATION,
)
