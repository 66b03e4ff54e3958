"""The agent against a mock server, which runs in a process of its own. Five votes a patient.

- rate: 400 patients, 32 requests at once, each answered in 200 ms, so 160 a second at best. The
  time is the whole of `Agent.ask`: rendering, requests, the transcript, reading and grounding.
  Importing `openai` comes before it, as in a run. It needs a core that is otherwise idle.
- faults: 1,000 patients, with 30% of requests given one of the mock's faults at random, beside a
  clean run. Retries wait as long as they do in use.
- memory: the peak that `tracemalloc` sees in `Agent.ask`, less the results that it returns, for a
  fresh run and its replay. One vote a patient, from a function, on a short template.

    python benchmarks/agent.py [rate] [faults] [memory]
"""

import gc
import multiprocessing
import random
import sys
import tempfile
import time
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

from cohorts import resampled_demo

from ruledx.agent.agent import Agent, cases
from ruledx.data.columns.reader import conform
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.prompts.template import Template
from ruledx.rules.mine import mine

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.mock_server import FAILURES, GARBLED, MockServer, follow_rules

CONCURRENCY, DELAY = 32, 0.2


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
        sent = agent.ask(cases(rules, features), folder / "rate").sent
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


def main(names):
    parts = {part.__name__: part for part in (rate, faults, memory)}
    rules = mine(load_cohort(None, TableOptions()))
    print("| Measure | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in names or parts:
            for measure, result in parts[name](rules, Path(folder)):
                print(f"| {measure} | {result} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
