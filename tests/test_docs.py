import re
from pathlib import Path

import pytest

import ruledx
from scripts.cli_reference import reference
from tests.mock_server import MockServer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)[0]


def test_the_readmes_list_and_justification_are_what_the_demo_prints(ruledx_command, tmp_path):
    patient = re.search(r"explain \S+ (\d+)", code("README.md", "bash"))[1]
    printed = ruledx_command("run", "--out", tmp_path) + ruledx_command(
        "explain", tmp_path, patient
    )
    parts = (re.escape(" ".join(part.split())) for part in code("README.md", "text").split("...\n"))
    assert re.search(".*".join(parts), " ".join(printed.split()))


def test_the_python_example_of_a_run_works(capsys):
    exec(code("docs/run.md", "python"), {})
    assert 0.7 < float(capsys.readouterr().out.split()[0]) < 1


def test_the_command_reference_is_current():
    assert (ROOT / "docs/cli.md").read_text(encoding="utf-8") == reference()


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
