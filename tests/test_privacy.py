"""Who can read what ruledx writes, and what a killed process leaves behind."""

import os
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import ruledx
from ruledx.agent.agent import Agent
from tests.data.tables import patients
from tests.mock_server import follow_rules

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")

RUN = ("run", "ward.csv", "--target", "ill", "--out", "out")
MINE = ("mine", "ward.csv", "--target", "ill", "--out", "rules.json")
# Runs a command, and waits just before a file of this ending would take its place.
PAUSING = """
import sys
from ruledx.cli.main import main

def pause(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(sys.argv[1]):
        print("paused", file=sys.__stdout__, flush=True)
        sys.stdin.read()

sys.addaudithook(pause)
main(sys.argv[2:])
"""


@pytest.fixture(autouse=True)
def _an_open_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients().to_csv("ward.csv", index=False)
    before = os.umask(0)
    yield
    assert os.umask(before) == 0


def modes():
    paths = (path for path in Path().rglob("*") if path.name != "ward.csv")
    return {str(path): stat.S_IMODE(path.stat().st_mode) for path in paths}


def assert_private():
    assert modes() == {name: 0o700 if Path(name).is_dir() else 0o600 for name in modes()}


def drafts():
    return sorted(map(str, Path().rglob(".draft-*")))


def run_with_a_model(**options):
    agent = Agent(lambda request: follow_rules(request.body), votes=1)
    return ruledx.run("ward.csv", target="ill", agent=agent, **options)


@contextmanager
def paused(ending, *command):
    with subprocess.Popen(
        [sys.executable, "-c", PAUSING, ending, *command],
        env={**os.environ, "PYTHONPATH": str(Path(ruledx.__file__).parents[1])},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        assert b"paused\n" in process.stdout
        yield process


def test_every_output_is_for_its_owner_alone(ruledx_command):
    first, second = run_with_a_model(), ruledx.run("ward.csv", target="ill", out="a/b/c")
    ruledx.write_report(first, plots=["png", "pdf"])
    ruledx.diagnose(first.rules, "ward.csv")
    ruledx_command("diff", first.path, second.path, "--out", "d/changed.csv")
    ruledx_command("dictionary", "ward.csv", "--out", "e/dictionary.csv")
    ruledx_command(*MINE)
    assert {"runs", "a/b", "d/changed.csv", str(first.path / "plots")} < modes().keys()
    assert next(first.path.glob("plots/*.png")).read_bytes().startswith(b"\x89PNG")
    assert_private()


def test_the_users_own_folder_keeps_its_mode(ruledx_command):
    Path("out").mkdir(0o755)
    Path("out/notes.txt").touch(0o644)
    ruledx_command(*RUN)
    assert [modes()[name] for name in ("out", "out/notes.txt", "out/run.json")] == [
        0o755,
        0o644,
        0o600,
    ]


@pytest.mark.parametrize("mode", [0o640, 0o400], ids=oct)
def test_a_rerun_keeps_the_modes_that_the_user_set(mode):
    run_with_a_model(out="out")
    for name in modes():
        Path(name).chmod(0o750 if Path(name).is_dir() else mode)
    before = modes()
    os.utime("out/run.json", (0, 0))
    run_with_a_model(out="out")
    assert modes() == before
    assert Path("out/run.json").stat().st_mtime > 0


def test_a_file_shared_with_one_group_is_not_opened_to_another(ruledx_command, monkeypatch):
    ruledx_command(*MINE)
    groups = {1} if os.geteuid() == 0 else set(os.getgroups()) - {Path().stat().st_gid}
    if not groups:
        pytest.skip("needs a second group")
    file = Path("rules.json")
    os.chown(file, -1, min(groups))
    file.chmod(0o640)
    ruledx_command(*MINE)
    assert (file.stat().st_gid, modes()[file.name]) == (min(groups), 0o640)
    monkeypatch.setattr("os.chown", refuse)
    ruledx_command(*MINE)
    assert_private()


def refuse(*arguments, **keywords):
    raise PermissionError


def test_a_file_system_without_modes_or_locks(ruledx_command, monkeypatch):
    for name in ("os.chmod", "os.chown", "fcntl.flock"):
        monkeypatch.setattr(name, refuse)
    ruledx_command(*MINE)
    ruledx_command(*MINE)
    assert list(modes()) == ["rules.json"]


@pytest.mark.parametrize(
    ("ending", "command"), [("run.json", RUN), (".svg", RUN), ("rules.json", MINE)]
)
def test_a_killed_job_leaves_no_draft_once_resumed(ruledx_command, ending, command):
    with paused(ending, *command) as process:
        process.kill()
    assert drafts()
    assert_private()
    ruledx_command(*command)
    assert not drafts()


def test_the_draft_of_a_live_process_and_a_users_file_stay(ruledx_command):
    Path(".draft-2024-notes.txt").touch()
    Path(".draft-4321-rules.json").touch()  # as 0.1.0 named its drafts
    with paused("rules.json", *MINE) as process:
        before = drafts()
        ruledx_command(*MINE)
        assert drafts() == before and len(before) == 2
        process.communicate()
    assert process.returncode == 0
    assert drafts() == [".draft-2024-notes.txt"]
