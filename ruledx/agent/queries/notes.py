"""What the user is told when a server or a model did not do as it was asked."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ruledx.agent.client.adapting import ROLES
from ruledx.agent.client.model import CUT_OFF, FILTERED, NOT_JSON, ONLY_REASONING, REFUSED
from ruledx.agent.diagnosis import RawReply, Usage
from ruledx.errors import RuledxError
from ruledx.messages import counted

_REMEDIES = {
    CUT_OFF: "Raise the limit, as with --param max_tokens=4000, or lower --reasoning-effort.",
    ONLY_REASONING: "Add --no-json-schema, or turn the model's reasoning off.",
    NOT_JSON: "Add --no-json-schema, or choose another --model.",
    **dict.fromkeys((FILTERED, REFUSED), "Choose another --model or --template."),
}
_OTHER_REMEDY = (
    "Check that the --template asks for an answer, or try another --model. Some servers answer "
    "only with --no-json-schema."
)


def usage_notes(usage: Usage) -> Iterator[str]:
    for name in usage.refused:
        yield (
            "The server refused two messages in a row with one role, so they were joined."
            if name == ROLES
            else f"The server refused `{name}`, so it was left out."
        )
    if usage.lost:
        yield (
            f"{counted(usage.lost, 'vote')} got no reply, and the same command will ask again. "
            + usage.failure
        )


class NoUsableReply(RuledxError):
    """No prompt has had a usable reply."""


def no_usable_reply(
    prompts: int, replies: Sequence[RawReply], failures: Sequence[str]
) -> NoUsableReply:
    """The error to raise, which names the commonest cause and its remedy."""
    opening = f"Stopped with no result: {counted(prompts, 'prompt')} got no usable reply."
    if len(failures) >= len(replies):
        return NoUsableReply(f"{opening} {failures[-1]}")
    [(problem, count)] = Counter(each.problem for each in replies).most_common(1)
    text = " ".join(next(each.text for each in replies if each.problem == problem).split())
    cause = f"The fault in {count} of {len(replies)} replies: {problem}."
    example = f" One began {text[:100]!r}." if text else ""
    return NoUsableReply(f"{opening} {cause}{example} {_REMEDIES.get(problem, _OTHER_REMEDY)}")
