"""Telling the user what a job sends to a language model, before it sends anything."""

from collections.abc import Iterator, Sequence

from ruledx.agent.agent import Agent
from ruledx.data.schema import Finding
from ruledx.messages import counted, listing
from ruledx.prompts.examples import what_examples_send

SENT = "sent"


def what_is_sent(agents: Sequence[Agent], columns: Sequence[str]) -> Iterator[Finding]:
    models = dict.fromkeys(each.model for each in agents)
    whose = "borderline " * all(each.identity().only_borderline for each in agents)
    message = (
        f"Each {whose}patient's values in {counted(len(columns), 'column')} are sent to "
        f"{listing(models)}: {listing(columns, len(columns))}."
    )
    yield Finding(SENT, message, tuple(columns))
    for template in dict.fromkeys(each.template for each in agents):
        if template.examples:
            yield Finding(SENT, what_examples_send(template.name, template.examples))
    cautions = (text for each in agents for text in each.identity().cautions)
    yield from (Finding(SENT, text) for text in dict.fromkeys(cautions))
