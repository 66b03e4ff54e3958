"""Record a real local model's replies about demo patients, for the offline tests.

    scripts/with_local_models.sh python scripts/record_replies.py tests/agent/recorded

`read_as` is what ruledx made of each reply. Check it against the text before committing.
"""

import json
import os
import sys
from pathlib import Path

from ruledx.agent.agent import Agent, cases
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.data.split import split
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule_set import RuleSet

# Server, template, JSON schema, patients.
SETUPS = [
    ("LLAMA_CPP_URL", "evidence", True, 4),
    ("OLLAMA_URL", "paper", False, 2),
    ("OLLAMA_URL", "evidence", False, 2),
]


def main(folder: Path) -> None:
    train, test = split(load_cohort(None, TableOptions()), seed=0)
    if not (folder / "rules.json").exists():
        mine(train, MiningOptions(max_rules=10)).save(folder / "rules.json")
    rules = RuleSet.load(folder / "rules.json")
    with (folder / "replies.jsonl").open("w", encoding="utf-8") as lines:
        for server, template, json_schema, patients in SETUPS:
            asked = list(cases(rules, test.features[:patients]))
            agent = Agent(
                "smollm2",
                base_url=os.environ[server],
                template=template,
                json_schema=json_schema,
                votes=3,
                concurrency=1,
                seed=0,
                params={"max_tokens": 120},
            )
            for case, diagnosis in zip(asked, agent.ask(asked), strict=True):
                record = {
                    "server": server.removesuffix("_URL").lower(),
                    "template": template,
                    "json_schema": json_schema,
                    "values": case.values,
                    "replies": [
                        [
                            {
                                "text": reply.text,
                                "cut_off": reply.problem == "cut off at the token limit",
                                "read_as": None if reply.problem else vote.outcome,
                            }
                            for reply in vote.replies
                        ]
                        for vote in diagnosis.votes
                    ],
                }
                print(json.dumps(record), file=lines, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
