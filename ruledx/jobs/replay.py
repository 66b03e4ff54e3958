"""Checking a run from its folder alone: no data file, no key and no request."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from ruledx.agent.agent import Agent, cases
from ruledx.agent.diagnosis import Diagnosis, Vote
from ruledx.agent.identity import AgentIdentity
from ruledx.agent.queries.transcript import TranscriptLine, read_lines
from ruledx.agent.voting.checker import VoteChecker
from ruledx.agent.voting.tally import tally
from ruledx.agent.voting.votes import PatientVotes
from ruledx.data.schema import Finding, show_value
from ruledx.errors import RuledxError
from ruledx.evaluation.metrics import score
from ruledx.evaluation.scorecard import Scorecard
from ruledx.files import write_csv
from ruledx.jobs.job import Job
from ruledx.jobs.results import RESULTS_VERSION, Models, Results, predictions_table
from ruledx.messages import counted
from ruledx.options import Options
from ruledx.prompts.template import Template
from ruledx.store.folder import RULES, TRANSCRIPT
from ruledx.store.run_folder import DIAGNOSES, METRICS, PATIENTS, PREDICTIONS, RESULTS, RunFolder

_IN_A_WARNING = 10
# A transcript's replies, by patient and text.
type _Replies = dict[tuple[str, str], list[TranscriptLine]]


@dataclass(frozen=True)
class Change:
    """A stored vote or verdict that today's code would not give."""

    patient: str
    # Such as "vote 2" or "verdict". Votes are counted from 1, as in `explain`.
    what: str
    stored: str
    now: str

    def __str__(self) -> str:
        return f"patient {self.patient}, {self.what}: was {self.stored}, now {self.now}"


@dataclass(eq=False)
class Replay(Job[Options, RunFolder]):
    """Works the results out again from rules, patients and raw replies, but not LightGBM's risks.

    With today's RESULTS_VERSION, the files must be identical. With another, the risks must be, and
    the files must agree with one another; votes and verdicts that differ are kept in `changes`.
    """

    run: RunFolder
    changes: list[Change] = field(default_factory=list)

    def check(self) -> Iterable[Finding]:
        return ()

    def work(self) -> RunFolder:
        run = self.run
        self.caveats.append(run.rules.search.caveat)
        with TemporaryDirectory() as scratch:
            table = Path(scratch, PREDICTIONS)
            write_csv(table, predictions_table(run.results, run.rules.schema.outcome))
            self._require(_is_part_of(run.path / PREDICTIONS, table), PREDICTIONS, RESULTS)
            if run.info.results_version == RESULTS_VERSION:
                self._require_identical(Path(scratch))
            else:
                self._require_consistent()
        if self.changes:
            first = "; ".join(map(str, self.changes[:_IN_A_WARNING]))
            self.caveats.append(f"{self.summary} {first}. `ruledx replay` lists them all.")
        return run

    @property
    def summary(self) -> str:
        if not self.changes:
            return "The replay gave identical results."
        votes = sum(each.what.startswith("vote") for each in self.changes)
        patients = {each.patient for each in self.changes if each.what.endswith("verdict")}
        said = [f"reads {counted(votes, 'vote')} differently"] * bool(votes)
        said += [f"gives {counted(len(patients), 'patient')} another verdict"] * bool(patients)
        return (
            "The risks are the same, and the stored results are kept. Another version of ruledx "
            f"made this run, and this one {' and '.join(said)}:"
        )

    def _require_identical(self, scratch: Path) -> None:
        run, patients, diagnoses = self.run, self.run.cohort, None
        if run.agent_identity and run.template:
            agent = Agent.replaying(run.agent_identity, run.template)
            asked = cases(run.rules, run.patients, run.template.neighbours(run.examples))
            with self.stage("Reading the saved replies", total=len(patients)) as advance:
                diagnoses = agent.ask(asked, run.transcript, progress=advance, follow_up=True)
        results = Results(run.rules, patients, diagnoses, run.lightgbm)
        results.save(scratch)
        names = [PREDICTIONS] if diagnoses is None else [PREDICTIONS, DIAGNOSES]
        _, changed, lost = filecmp.cmpfiles(run.path, scratch, names, shallow=False)
        self._require(not (changed or lost), *changed, *lost)
        self._require_metrics(results.models)

    def _require_consistent(self) -> None:
        run, stored, diagnoses = self.run, self.run.models, None
        outcome = run.rules.schema.outcome
        self._require_metrics(stored)
        final = stored.get("agent", stored["rules"])
        self._require(final.verdict_column.equals(run.results["verdict"].array), RESULTS, DIAGNOSES)
        if run.agent_identity and run.template:
            diagnoses = list(self._read_again(run.agent_identity, run.template))
        today = Results(run.rules, run.cohort, diagnoses).models
        old, new = stored["rules"], today["rules"]
        # Versions differ in whom the rules leave undecided, but never in the side that they take.
        turned = old.decided & new.decided & (old.verdict != new.verdict)
        self._require(_close(old.score, new.score) and not turned.any(), RULES, PREDICTIONS)
        labels = outcome.negative, outcome.positive, "undecided"
        for name, model in today.items():
            what = "the rules' verdict" if name == "rules" and diagnoses else "verdict"
            was, now = stored[name].calls, model.calls
            self.changes += (
                Change(str(run.patients.index[row]), what, labels[was[row]], labels[now[row]])
                for row in np.flatnonzero(was != now)
            )

    def _read_again(self, identity: AgentIdentity, template: Template) -> Iterator[Diagnosis]:
        """Today's diagnoses from the replies that the stored votes rest on, and from no others."""
        run, checker = self.run, VoteChecker(self.run.rules)
        prompts, saved = _read_transcript(run.transcript, identity.votes)
        asked = cases(run.rules, run.patients, template.neighbours(run.examples))
        for case, stored in zip(asked, run.diagnoses, strict=True):
            votes = PatientVotes(case, identity, template, checker, by_rules=not stored.votes)
            if sent := prompts.get(stored.patient):
                self._require(_was_shown(votes, sent), RULES, PATIENTS, TRANSCRIPT)
            for number, vote in enumerate(filter(None, (*stored.votes, stored.follow_up))):
                for reply in (each for each in vote.replies if each.text):
                    lines = saved[stored.patient, reply.text]
                    self._require(bool(lines), DIAGNOSES, TRANSCRIPT)
                    line = lines.pop()
                    if vote is not stored.follow_up:
                        votes.add(line.model_copy(update={"vote": number}))
            now = votes.diagnosis()
            tallied = replace(
                tally(case.patient, stored.votes, run.rules.schema.outcome),
                follow_up=stored.follow_up,
            )
            self._require(stored == tallied or not stored.votes, DIAGNOSES)
            for number, (old, new) in enumerate(zip(stored.votes, now.votes, strict=False), 1):
                self._require(_quotes_its_reply(old, new), DIAGNOSES, TRANSCRIPT)
                if readings := _readings(old, new):
                    self.changes.append(Change(case.patient, f"vote {number}", *readings))
            yield now

    def _require_metrics(self, models: Models) -> None:
        if self.run.metrics is not None:
            scorecard = Scorecard.load(self.run.path / METRICS)
            for name, predictions in models.items():
                pair = score(self.run.cohort.outcomes, predictions), scorecard.models[name]
                self._require(_close(*([*each.values().values()] for each in pair)), METRICS)

    def _require(self, holds: bool, *files: str) -> None:
        if not holds:
            raise RuledxError(
                f"The replay differs from {', '.join(files)} in {self.run.path}. A file was "
                "edited, or the run is from another version: it was made by ruledx "
                f"{self.run.info.versions.get('ruledx')}."
            )


def _close(first: np.ndarray | list[float], second: np.ndarray | list[float]) -> bool:
    return np.allclose(first, second, rtol=0, atol=1e-9, equal_nan=True)


def _is_part_of(stored: Path, today: Path) -> bool:
    """Whether the two CSV files have the same cells, apart from columns that `stored` lacks."""
    with suppress(OSError, ValueError, KeyError):
        old, new = (pd.read_csv(each, dtype=str, na_filter=False) for each in (stored, today))
        return {"patient", "verdict", "risk"} <= set(old) and old.equals(new[old.columns])
    return False


def _read_transcript(path: Path, votes: int) -> tuple[dict[str, str], _Replies]:
    """Each patient's prompts and replies. Keys are of no use, since today's prompt may differ."""
    prompts: dict[str, str] = defaultdict(str)
    replies: _Replies = defaultdict(list)
    for line in read_lines(path):
        if line.kind == "reply" and line.vote < votes:
            replies[line.patient, line.text].append(line)
        prompts[line.patient] += "\n".join(each["content"] for each in line.prompt)
    return prompts, replies


def _was_shown(votes: PatientVotes, sent: str) -> bool:
    """Whether the prompt that was sent has each bound and value that today's prompt shows."""
    case, today = votes.case, "\n".join(each.content for each in votes.messages)
    facts = [*(rule.when for rule in case.rules), *map(show_value, case.values.values())]
    shown = " ".join(fact for fact in facts if fact in today)
    return _numbers(shown) & _numbers(today) <= _numbers(sent)


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+(?:\.\d+)?", text))


def _quotes_its_reply(stored: Vote, now: Vote) -> bool:
    """Versions cut a reason out of a reply in different ways, but none adds a word to it."""
    said = " ".join(each.text for each in stored.replies)
    said = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), said)
    return stored.reason == now.reason or all(x in said for x in re.findall(r"\w+", stored.reason))


def _readings(stored: Vote, now: Vote) -> tuple[str, str] | None:
    """The two votes in words, if their outcomes or their citations differ."""
    old, new = ("no vote" if x.outcome is None else x.outcome for x in (stored, now))
    if old == new:
        old, new = f"{old} citing {_cited(stored)}", f"{new} citing {_cited(now)}"
    return (old, new) if old != new else None


def _cited(vote: Vote) -> str:
    cited = (f"{each.rule_id or 'a rule'} ({each.status})" for each in vote.citations)
    return ", ".join(cited) or "nothing"
