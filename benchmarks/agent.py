"""The agent against a mock server, which runs in a process of its own. Five votes a patient.

- rate: 400 patients, 32 requests at once, each answered in 200 ms, so 160 a second at best. The
  time is the whole of `Agent.ask`: rendering, requests, the transcript, reading and checking.
  Importing `openai` comes before it, as in a run. It needs a core that is otherwise idle.
- faults: 1,000 patients, with 30% of requests given one of the mock's faults at random, beside a
  clean run. Retries wait as long as they do in use.
- memory: the peak that `tracemalloc` sees in `Agent.ask`, less the results that it returns, for a
  fresh run and its replay. One vote a patient, from a function, on a short template.
- savings: --only-borderline and --stop-early on the real tables, over five 80/20 splits with at
  most 200 test patients each. The models are simulated, and say nothing about a language model. Two
  vote by a risk: the rules', with a normal error of 1 in log-odds for each patient, or LightGBM's.
  Each of their votes has a further error of 0.5. One knows the true outcome, and gives it in 80% of
  its votes. One tosses a coin.
- RUN, a finished run that asked for every vote: what both options would have given, from its
  stored votes. Nothing is sent.

    RULEDX_DATA_DIR=... python benchmarks/agent.py [rate] [faults] [memory] [savings] [RUN...]
"""

import gc
import json
import multiprocessing
import random
import sys
import tempfile
import time
import tracemalloc
from contextlib import contextmanager
from dataclasses import astuple
from itertools import compress, repeat
from pathlib import Path

import numpy as np
import pandas as pd
from cohorts import TABLES, cohort_of, resampled_demo
from scipy.special import logit

from ruledx.agent.agent import Agent, cases
from ruledx.data.columns.reader import conform
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.data.split import sample, split
from ruledx.evaluation.baseline import fit_baseline
from ruledx.evaluation.metrics import difference, score
from ruledx.evaluation.predictions import Predictions
from ruledx.jobs.options import RunOptions
from ruledx.prompts.template import Template
from ruledx.report.summary import difference_text
from ruledx.rules.borderline import Band
from ruledx.rules.mine import mine
from ruledx.store.run_folder import RunFolder

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.mock_server import FAILURES, GARBLED, MockServer, follow_rules

CONCURRENCY, DELAY = 32, 0.2
SAVINGS = {
    "early": {"stop_early": True},
    "borderline": {"only_borderline": True},
    "both": {"stop_early": True, "only_borderline": True},
}


def serve(pipe, delay, fault_rate):
    draw, faults = random.Random(0), [*FAILURES.values(), *GARBLED.values()]

    def answer(body):
        return (draw.choice(faults) if draw.random() < fault_rate else follow_rules)(body)

    with MockServer(answer, delay=delay, keep=False) as server:
        pipe.send(server.url)
        pipe.recv()


@contextmanager
def mock_agent(delay=0.0, fault_rate=0.0):
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(theirs, delay, fault_rate), daemon=True)
    server.start()
    agent = Agent("mock", base_url=ours.recv(), concurrency=CONCURRENCY)
    agent.check()
    yield agent
    ours.send("stop")
    server.join()


def patients(rules, count):
    return conform(resampled_demo(count), rules.schema.columns)


def rate(rules, folder):
    features = patients(rules, 400)
    with mock_agent(DELAY) as agent:
        start, cpu = time.perf_counter(), time.process_time()
        sent = agent.ask(cases(rules, features), folder / "rate", follow_up=True).sent
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    yield "Share of the ideal rate", f"{sent / seconds / (CONCURRENCY / DELAY):.1%}"
    yield "Time a patient", f"{1000 * seconds / len(features):.0f} ms"
    yield "CPU time a request", f"{1000 * cpu / sent:.1f} ms"


def faults(rules, folder):
    features = patients(rules, 1000)
    with mock_agent() as agent:
        clean = agent.ask(cases(rules, features))
    with mock_agent(fault_rate=0.3) as agent:
        faulty = agent.ask(cases(rules, features), folder / "faults")
    usage = faulty.usage
    decided = [(a, b) for a, b in zip(faulty, clean, strict=True) if a.verdict is not None]
    yield (
        "Failed and garbled requests",
        f"{usage.retries:,} and {usage.unusable:,} of {usage.requests:,}",
    )
    yield "Patients returned; undecided", f"{len(faulty):,}; {len(faulty) - len(decided)}"
    yield "Verdicts unlike the clean run's", str(sum(a.verdict != b.verdict for a, b in decided))


def memory(rules, folder):
    # Tracing makes a long template slow, and a prompt's length does not change what is kept.
    short = Template("short", "{{ rules }}\n{{ patient }}\n{{ reply_format }}")
    agent = Agent(lambda request: follow_rules(request.body), template=short, votes=1)
    agent.ask(cases(rules, patients(rules, 10)))
    for count in (1_000, 10_000):
        features, working = patients(rules, count), []
        for _ in ("fresh", "replay"):
            tracemalloc.start()
            results = agent.ask(cases(rules, features), folder / f"memory-{count}")
            gc.collect()
            kept, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            working.append(f"{(peak - kept) / 1e6:.1f} MB")
        yield (
            f"Memory beyond the results, {len(results):,} patients",
            f"{working[0]}; replay {working[1]} (results {kept / 1e6:.1f} MB)",
        )


def simulated_agents(train, test, rules, seed):
    """Each finds its patient by the prompt, so a vote is the same however it is asked for."""
    template, outcome = Template("values", "{{ patient }}"), rules.schema.outcome
    prompts = (template.render(rules, case.values) for case in cases(rules, test.features))
    rows = {prompt[0].content: row for row, prompt in enumerate(prompts)}
    lightgbm, rng = fit_baseline(train, RunOptions(), seed), np.random.default_rng(seed)
    by_rules = logit(rules.risk(test.features)) - logit(rules.threshold)
    by_lightgbm = logit(lightgbm.predict(test.features).score) - logit(lightgbm.threshold)
    shape = 5, len(test)
    votes = {
        "noisy rules": by_rules + rng.normal(0, 1, len(test)) + rng.normal(0, 0.5, shape) > 0,
        "LightGBM": by_lightgbm + rng.normal(0, 0.5, shape) > 0,
        "knows the outcome": test.outcomes == (rng.random(shape) < 0.8),
        "coin": rng.random(shape) < 0.5,
    }
    for name, cast in votes.items():

        def model(request, cast=cast):
            return json.dumps({"outcome": outcome.label(cast[request.vote, rows[request.text]])})

        yield name, Agent(model, template=template)


def trials(cohort):
    for seed in range(5):
        train, test = split(cohort, seed=seed)
        test = sample(test.take(np.flatnonzero(~test.features.duplicated())), 200, seed)
        rules = mine(train, seed=seed)
        asked = list(cases(rules, test.features))
        for name, agent in simulated_agents(train, test, rules, seed):
            full = agent.ask(asked)
            less = {key: agent.replace(**options).ask(asked) for key, options in SAVINGS.items()}
            for one, other in (full, less["early"]), (less["borderline"], less["both"]):
                assert [each.verdict for each in one] == [each.verdict for each in other]
            compared = {
                "rules": Predictions.from_rules(rules, test.features),
                "full": Predictions.from_diagnoses(full, rules.schema.outcome),
                "less": Predictions.from_diagnoses(less["both"], rules.schema.outcome),
            }
            yield {
                "model": name,
                **{key: each.sent / full.sent for key, each in less.items()},
                **{k: score(test.outcomes, x)["balanced_accuracy"] for k, x in compared.items()},
            }


def savings(rules, folder):
    found = pd.DataFrame(
        {"table": name, **trial}
        for name, table in TABLES.items()
        for trial in trials(cohort_of(*table))
    )
    means = found.groupby(["model", "table"], sort=False).mean()
    for name, shares in means.groupby("table", sort=False):
        both = ", ".join(f"{share:.1%}" for share in shares["both"])
        yield name, f"{shares['borderline'].mean():.1%} borderline; requests with both: {both}"
    for name, tables in means.groupby("model", sort=False):
        mean, both = tables.mean(), tables["both"]
        yield (
            f"Simulated: {name}",
            f"Requests: {mean['early']:.1%} early, {mean['borderline']:.1%} borderline, "
            f"{mean['both']:.1%} both ({both.min():.1%} to {both.max():.1%}). Balanced accuracy: "
            f"{mean['rules']:.3f} rules, {mean['full']:.3f} in full, {mean['less']:.3f} with both",
        )


def finished_run(path):
    run = RunFolder(path)
    band, truth, votes = Band.of(run.rules), run.cohort.outcomes, run.agent_identity.votes
    near = np.array([case.risk in band for case in cases(run.rules, run.patients)])
    rules = Predictions.from_rules(run.rules, run.patients)
    full = Predictions.from_diagnoses(run.diagnoses, run.rules.schema.outcome)
    less = Predictions(*map(np.where, repeat(near), astuple(full), astuple(rules)))
    needed = sum(votes_needed(each) for each in compress(run.diagnoses, near))
    yield f"Votes of {run.agent_identity.model} with both", f"{needed:,} of {votes * len(near):,}"
    changed = (less.calls != full.calls).sum()
    yield "Verdicts that change", f"{changed:,} of {len(near):,}"
    for name, each in {"rules": rules, "in full": full, "with both": less}.items():
        yield f"Balanced accuracy, {name}", f"{score(truth, each)['balanced_accuracy']:.3f}"
    paired = difference(truth, less, full, run.cohort.groups)
    yield "With both, minus in full", difference_text(paired["balanced_accuracy"])


def votes_needed(diagnosis):
    if diagnosis.verdict is None:
        return len(diagnosis.votes)
    winning = np.flatnonzero([vote.outcome == diagnosis.verdict for vote in diagnosis.votes])
    return winning[len(diagnosis.votes) // 2] + 1


def main(names):
    parts = {part.__name__: part for part in (rate, faults, memory, savings)}
    rules = mine(load_cohort(None, TableOptions()))
    print("| Measure | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in names or parts:
            rows = parts[name](rules, Path(folder)) if name in parts else finished_run(name)
            for measure, result in rows:
                print(f"| {measure} | {result} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
