import re
from pathlib import Path

import pytest

import ruledx
from scripts.cli_reference import reference
from tests.mock_server import MockServer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def code(page, language):
    return blocks(page, language)[0]


def test_the_readmes_list_and_justification_are_what_the_demo_prints(ruledx_command, tmp_path):
    patient = re.search(r"explain \S+ (\d+)", code("README.md", "bash"))[1]
    printed = ruledx_command("run", "--out", tmp_path) + ruledx_command(
        "explain", tmp_path, patient
    )
    parts = (re.escape(" ".join(part.split())) for part in code("README.md", "text").split("...\n"))
    assert re.search(".*".join(parts), " ".join(printed.split()))


def test_the_readmes_agent_runs_with_both_templates(ruledx_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^ruledx ((?:run|prompts) .*)", code("README.md", "bash"), re.M)
    with MockServer() as server:
        for command in commands:
            ruledx_command(*command.replace("NAME", f"NAME --base-url {server.url}").split())
            for template in Path().glob("*.jinja"):
                template.write_text("Edited. {{ patient }} {{ rules }} {{ reply_format }}")
    transcripts = [path.read_text("utf-8") for path in Path("runs").glob("*/transcript.jsonl")]
    assert sorted("Edited." in transcript for transcript in transcripts) == [False, True]


def test_the_example_templates_show_a_patient_and_rules(tmp_path):
    examples = blocks("docs/templates.md", "jinja")
    assert examples
    for example in examples:
        (tmp_path / "example.jinja").write_text(example, encoding="utf-8")
        prompt = "".join(
            each.content for each in ruledx.preview(tmp_path / "example.jinja").messages
        )
        assert "bmi" in prompt
        assert re.search(r"R\d+: ", prompt)


def test_the_example_list_is_what_the_demo_gives():
    assert code("docs/rules.md", "text") in str(ruledx.mine())


def test_the_example_score_can_be_weighted_anew(tmp_path):
    (tmp_path / "score.txt").write_text(blocks("docs/rules.md", "text")[1], encoding="utf-8")
    typed = ruledx.mine(rules=tmp_path / "score.txt")
    assert [rule.points for rule in typed] == [2, 3, 1]
    refitted = ruledx.mine(rules=typed, refit=True)
    assert [rule.weight for rule in refitted] != [rule.weight for rule in typed]


def test_the_python_example_of_a_run_works(capsys):
    exec(code("docs/run.md", "python"), {})
    assert 0.7 < float(capsys.readouterr().out.split()[0]) < 1


def test_the_command_reference_is_current():
    assert (ROOT / "docs/cli.md").read_text(encoding="utf-8") == reference()


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"\W+", "-", heading.lower()) for heading in headings]


def test_the_walk_through_works(ruledx_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code("docs/walkthrough.md", "python"), {})
    text = (ROOT / "docs/walkthrough.md").read_text(encoding="utf-8")
    commands = "".join(re.findall(r"```bash\n(.*?)```", text, re.S)).replace("\\\n", "")
    with MockServer() as server:
        commands = re.sub(r"http://\S+", server.url, commands)
        commands = commands.replace("--bootstrap 200", "--bootstrap 10 --jobs 1")
        for command in commands.replace("--by site", "--by site --jobs 1").splitlines():
            ruledx_command(*command.split()[1:])
    named = re.findall(r"`([\w/-]+\.(?:csv|html|tiff))`", text)
    assert named
    assert [name for name in named if not Path(name).exists()] == []
    assert "site" not in ruledx.RunFolder("study").rules.schema.names
    for folder in "bootstrap", "sites":
        assert len(list(Path(folder, "tables").iterdir())) > 1
