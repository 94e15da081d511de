"""Le 14, as the shared code sees it."""

from quatorze.envs.core.spec import GameSpec, Kernels
from quatorze.envs.le14.encoding import HIDDEN, OBSERVATION, observe, reveal, write_mask
from quatorze.envs.le14.figures import FIGURES, count_action
from quatorze.envs.le14.hidden.past import rewind
from quatorze.envs.le14.hidden.places import hidden_places
from quatorze.envs.le14.hidden.redaction import redact
from quatorze.envs.le14.hidden.resampling import resample
from quatorze.envs.le14.history import EVENTS, action_events, opening_events
from quatorze.envs.le14.options import Le14Rules
from quatorze.envs.le14.rules import apply, deal, margin, score, start
from quatorze.envs.le14.state import ACTIONS, STATE
from quatorze.envs.le14.text import notation, referee
from quatorze.envs.le14.text.commentary import comment
from quatorze.envs.le14.text.drawing import describe
from quatorze.envs.le14.text.narration import narrate
from quatorze.envs.le14.text.prompting import prompt
from quatorze.envs.le14.text.rulebook import rules_text
from quatorze.envs.le14.view import Le14View

SPEC = GameSpec(
    name="le14",
    title="Le 14",
    rules=Le14Rules,
    kernels=Kernels(
        STATE=STATE,
        ACTIONS=ACTIONS,
        PUBLIC_ACTIONS=ACTIONS,
        MARGIN_UNIT=14.0,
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
    view=Le14View,
    notation=notation,
    referee=referee,
    narrate=narrate,
    comment=comment,
    draw=describe,
    rules_text=rules_text,
    prompt=prompt,
    rewind=rewind,
    hidden_places=hidden_places,
)
