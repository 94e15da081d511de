"""Any function from text to text, such as a language model, as an agent of either game."""

import re
from collections.abc import Callable

import quatorze

_CARD = r"(?:\d\w*|[TJQKA][A-Z]?|[tjqka][cdh]|[tjqk]s?)[♣♦♥♠]?(?!\w)"
_MOVE = re.compile(
    r"\b(?i:draw (?:stock|discard)|declare|pass)\b"
    rf"|\b(?i:play|exchange|blank|meld|swap|trade|discard)(?:,? +(?:for |in )?{_CARD})+"
)


def find_move(reply: str, view: quatorze.View) -> str:
    """The reply's last line if it is a move, or else the last thing in it that looks like one."""
    reply = re.sub(r"[*`\"]", "", reply).strip()
    last_line = reply.rpartition("\n")[2].rstrip(".")
    try:
        view.definition.to_actions(last_line)
    except quatorze.IllegalMove:
        found = _MOVE.findall(reply)
        # "pass" and "declare" are also everyday words, so prefer a kind of move that is due.
        due = {move.split()[0] for move in view.legal_moves()}
        fitting = [move for move in found if move.split()[0].lower() in due]
        return (fitting or found or [last_line])[-1]
    return last_line


class LanguageAgent:
    """Asks `model` for each move, and again with the referee's reason if the answer is illegal.

    It has no `new_game`, so one object plays all the games of a match, and counts for them all.

    Attributes:
        answers: How often the model was asked. A forced move needs no answer.
        illegal: How many of those answers were refused.
        fallbacks: How many moves the fallback made, after `tries` illegal answers in a row.
    """

    def __init__(self, model: Callable[[str], str], tries: int = 3, fallback: str = "random"):
        self.model, self.tries = model, tries
        self.fallback = quatorze.make_agent(fallback, seed=0)
        self.answers = self.illegal = self.fallbacks = 0

    def choose(self, view: quatorze.View) -> str:
        if len(moves := view.legal_moves()) == 1:
            return moves[0]
        text = f"{quatorze.rules_text(view.name, **view.rules.changed())}\n\n{view.prompt()}"
        for _ in range(self.tries):
            move = find_move(self.model(text), view)
            self.answers += 1
            try:
                view.preview(move)
            except quatorze.IllegalMove as reason:
                self.illegal += 1
                text += f"\n\nYour answer {move[:80]!r} was refused: {reason}\nAnswer again."
            else:
                return move
        self.fallbacks += 1
        return self.fallback.choose(view)
