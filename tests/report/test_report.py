import base64
import gzip
import html
import json
import random
import shutil
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest

import ruledx
from ruledx import write_report
from ruledx.report import packing
from tests.report import clinic


def text_of(run):
    return html.unescape((run.path / "report.html").read_text(encoding="utf-8"))


def words_in(plot):
    return [text.strip() for text in ElementTree.parse(plot).getroot().itertext() if text.strip()]


def test_the_report_comes_from_the_folder_alone(agent_run, tmp_path):
    left_out = shutil.ignore_patterns("report.html", "plots")
    copy = shutil.copytree(agent_run.path, tmp_path / "elsewhere", ignore=left_out)
    assert write_report(copy).read_bytes() == (agent_run.path / "report.html").read_bytes()


def test_the_report_says_what_it_is(any_run):
    text = text_of(any_run)
    assert "Holds patient data. For research, not clinical use." in text
    assert ("No language model was used" in text) == (any_run.agent_identity is None)
    assert "://" not in text


def test_the_summary_has_findings_metrics_and_subgroups(plain_run):
    text, metrics = text_of(plain_run), plain_run.metrics
    assert plain_run.record["findings"]
    assert all(finding["message"] in text for finding in plain_run.record["findings"])
    assert f"Brier score {metrics['curves']['rules']['calibration']['brier']:.3f}" in text
    east = metrics["subgroups"][clinic.WARD]["east"]["models"]["lightgbm"]
    assert f"{east['auc']:.3f} (" in text[text.index(f"By {clinic.WARD}") :]


def test_plots_are_saved_with_names_as_text(agent_run):
    plots = agent_run.path / "plots"
    assert {plot.stem for plot in plots.iterdir()} == {
        *("roc", "calibration", "decision", "importance", "shap-beeswarm"),
        *("confusion-rules", "confusion-agent", "confusion-lightgbm"),
        *("risks-rules", "risks-lightgbm"),
        *("cited-positive", "cited-negative"),
    }
    assert {clinic.SUGAR, clinic.AGE, "not measured"} <= set(words_in(plots / "shap-beeswarm.svg"))


def test_a_confusion_matrix_is_laid_out_by_truth_and_verdict(agent_run):
    results = agent_run.results
    calls = results["verdict"].astype("Int8").fillna(-1)
    counts = Counter(zip(results["truth"], calls, strict=True))
    drawn = words_in(agent_run.path / "plots" / "confusion-agent.svg")
    assert drawn[-8:] == [
        cell
        for label, truth in (("yes", True), ("no", False))
        for cell in (label, *(str(counts[truth, call]) for call in (1, 0, -1)))
    ]


def test_citations_are_counted_from_winning_votes(agent_run):
    for_yes = [
        each
        for each in agent_run.diagnoses
        if each.verdict == agent_run.rules.schema.outcome.positive
    ]
    counts = Counter()
    for diagnosis in for_yes:
        counts.update({each.rule_id: each.votes for each in diagnosis.citations if each.rule_id})
    drawn = words_in(agent_run.path / "plots" / "cited-positive.svg")
    assert str(max(counts.values())) in drawn
    assert f"{agent_run.record['grounding']['verified']:.1%}" in text_of(agent_run)
    assert f"{len(for_yes)} (" in text_of(agent_run).split('<th scope="row">R999</th>')[1]


def test_agreement_with_shap_is_counted_patient_by_patient(plain_run):
    used = [
        {condition.column for rule in ids.split() for condition in plain_run.rules[rule].conditions}
        for ids in plain_run.results["rules"]
    ]
    largest = plain_run.shap.abs().idxmax(axis=1)
    hits = [name in names for name, names in zip(largest, used, strict=True) if names]
    assert f"For {np.mean(hits):.0%} of the {len(hits)} patients" in text_of(plain_run)


def test_the_methods_give_what_tripod_asks_for(agent_run):
    text, record = text_of(agent_run).split("<h1>Methods</h1>")[1], agent_run.record
    facts = [
        record["data"]["sha256"],
        record["started"],
        record["usage"]["first"],
        f"lightgbm {record['versions']['lightgbm']}",
        f"{agent_run.rules.threshold:.4f}",
        f"{agent_run.patients[clinic.AGE].isna().sum()} (",
        agent_run.template.source,
        "No resampling",
    ]
    assert [fact for fact in facts if fact not in text] == []


def test_one_patient_with_one_outcome_makes_a_report(plain_run, tmp_path):
    run = ruledx.diagnose(plain_run.rules, clinic.table().head(1), out=tmp_path)
    write_report(run)
    assert "On 1 test patient" in text_of(run)


@pytest.mark.parametrize(("letters", "whole"), [(100, True), (5000, False)])
def test_replies_are_cut_only_to_keep_the_size(letters, whole):
    generator = random.Random(0)
    replies = [generator.randbytes(letters // 2).hex() for _ in range(250 * 5)]
    votes = [{"reason": "", "replies": [{"text": text}]} for text in replies]
    rules = "; ".join(generator.randbytes(60).hex() for _ in range(400))
    models = [
        {"votes": votes[5 * n : 5 * n + 5], "prompt": [{"content": f"{rules}\nPatient {n}"}]}
        for n in range(250)
    ]
    packed = packing.pack({}, 14_000, models)["model-0"]
    assert len(packed) * 14_000 / 250 <= 20e6
    chunk = json.loads(gzip.decompress(base64.b64decode(packed)))
    last = chunk["models"][-1]
    assert "".join(chunk["pieces"][n] for n in last["prompt"][0]["content"]).startswith(rules)
    text = last["votes"][-1]["replies"][0]["text"]
    assert (text == replies[-1], "[Cut to keep" in text) == (whole, not whole)
    assert text.endswith(replies[-1][-40:])
