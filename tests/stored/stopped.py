"""The calls that ruledx 0.1.0 began in unfinished-0.1.0/. Each stopped after PAID replies."""

import ruledx
from tests.mock_server import follow_rules

PAID = 7
TABLE = {"target": "ill", "id": "mrn", "dictionary": "dictionary.csv", "max_rules": 6}


class Scripted:
    name = "scripted"

    def __init__(self):
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        return follow_rules(request.body)


def run(agent, **options):
    return ruledx.run("clinic.csv", agent=agent, limit=3, **TABLE | options)


def diagnose(agent, **options):
    return ruledx.diagnose("finished/rules.json", "clinic.csv", agent=agent, limit=3, **options)


def compare(agent, **options):
    agents = [agent, agent.replace(template="stepwise")]
    return ruledx.compare("clinic.csv", agents=agents, limit=2, **TABLE | options)


def audit(agent, **options):
    return ruledx.audit("finished", agent=agent, limit=1, **options)


def benchmark(agent, **options):
    design = {"models": "rules", "select": "none", "splits": 2, "limit": 2, "jobs": 1}
    return ruledx.benchmark("clinic.csv", agent=agent, **TABLE | design | options)
