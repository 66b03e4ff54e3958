"""Changes such as a later version of ruledx may bring."""

from ruledx.jobs import folder_job, split
from ruledx.jobs.benchmark import trial
from ruledx.prompts import template


def another_miner(monkeypatch):
    mine = folder_job.mine
    for module in (folder_job, trial):
        monkeypatch.setattr(
            module,
            "mine",
            lambda rows, options, seed: mine(rows, options.replace(max_rules=2), seed),
        )


def other_templates(monkeypatch):
    read = template._read
    monkeypatch.setattr(
        template, "_read", lambda path: read(path).replace("{% endmessage", "LATER{% endmessage")
    )
    assert all("LATER" in template.load_template(name).source for name in template.BUILT_IN)


def reading_more_as_missing(monkeypatch):
    """Common ages are taken for codes, and a column for a leak."""
    load = split.load_cohort
    later = {"missing": [str(age) for age in range(30, 60)], "drop": ["smoker"]}
    monkeypatch.setattr(
        split, "load_cohort", lambda data, options: load(data, options.replace(**later))
    )
