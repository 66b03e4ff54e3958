"""The agent as `ruledx run` and `ruledx diagnose` use it."""

import json
import signal
import subprocess
import sys
import threading

import pandas as pd
import pytest

from tests.agent.examples import RULES, some_cases
from tests.mock_server import follow_rules, prompt_of

# A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
RULEDX = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
from ruledx.cli.main import main
main()
"""


@pytest.fixture
def diagnose(tmp_path):
    RULES.save(tmp_path / "rules.json")
    pd.DataFrame([case.values for case in some_cases(4)]).to_csv(tmp_path / "new.csv", index=False)
    return ["diagnose", tmp_path / "rules.json", tmp_path / "new.csv", "--out", tmp_path / "out"]


def test_a_key_is_not_consent(ruledx_command, diagnose, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    ruledx_command(*diagnose)
    assert server.count == 0


def test_the_model_can_be_named_in_the_environment(ruledx_command, diagnose, server, monkeypatch):
    monkeypatch.setenv("RULEDX_MODEL", "mock")
    output = ruledx_command(*diagnose, "--base-url", server.url)
    assert server.count == 20
    assert "seed" not in server.requests[0]
    assert all(word in output for word in ("Requests", "Retries", "cached", "Verified", "100.0%"))


def test_options_reach_the_server(ruledx_command, diagnose, server):
    options = "--votes 1 --seed 0 --temperature 0.2 --param max_tokens=50 --param user=me"
    ruledx_command(*diagnose, *server.options, *options.split(), "--no-json-schema")
    sent = server.requests[0]
    assert (server.count, sent["temperature"], sent["max_tokens"], sent["user"]) == (
        4,
        0.2,
        50,
        "me",
    )
    assert "seed" in sent and "response_format" not in sent


def test_a_server_without_a_model_is_an_error(ruledx_command, diagnose, server):
    assert "needs --model" in ruledx_command(*diagnose, "--base-url", server.url, fails=True)


def test_a_dry_run_shows_the_request_and_sends_nothing(ruledx_command, diagnose, server, tmp_path):
    output = ruledx_command(*diagnose, *server.options, "--dry-run")
    assert (server.count, (tmp_path / "out").exists()) == (0, False)
    ruledx_command(*diagnose, *server.options, "--concurrency", 1)
    assert json.JSONDecoder().raw_decode(output, output.index("{"))[0] == server.requests[0]
    assert f"{server.url}/chat/completions" in output


def test_a_stopped_run_carries_on_and_repeats_only_what_was_in_flight(
    ruledx_command, server, tmp_path
):
    out = tmp_path / "run"
    arguments = ["run", "--limit", "12", "--concurrency", "4", "--out", str(out), *server.options]
    transcript = out / "transcript.jsonl"
    for stop, status, saved in ((signal.SIGKILL, -9, 17), (signal.SIGINT, 130, 34)):
        stalled, stopped, answered = threading.Semaphore(0), threading.Event(), iter(range(17))

        def answer_then_stall(body, stalled=stalled, stopped=stopped, answered=answered):
            if next(answered, None) is None:
                stalled.release()
                stopped.wait(120)
            return follow_rules(body)

        server.answer = answer_then_stall
        with subprocess.Popen(
            [sys.executable, "-c", RULEDX, *arguments], stderr=subprocess.PIPE
        ) as run:
            in_flight = all(stalled.acquire(timeout=120) for _ in range(4))
            run.send_signal(stop)
            said = run.communicate(timeout=120)[1]
        stopped.set()
        assert in_flight and run.returncode == status and b"Traceback" not in said
        assert len(transcript.read_text().splitlines()) == saved

    server.answer = follow_rules
    ruledx_command(*arguments)
    assert server.count == 60 + 2 * 4
    usage = json.loads((out / "run.json").read_text())["usage"]
    prompts = {prompt_of(body) for body in server.requests}
    assert (usage["requests"], usage["prompt_tokens"]) == (
        60,
        sum(len(x) // 4 * 5 for x in prompts),
    )


@pytest.mark.parametrize(("presses", "saved"), [(1, 4), (2, 0)])
def test_ctrl_c_saves_the_replies_under_way_unless_it_is_pressed_again(
    diagnose, server, tmp_path, presses, saved
):
    stalled, released = threading.Semaphore(0), threading.Event()

    def stall(body):
        stalled.release()
        released.wait(120)
        return follow_rules(body)

    server.answer = stall
    # With so long a wait, only the replies or the second Ctrl-C can end it.
    program = "import ruledx.agent.queries.scheduler as it; it._INTERRUPT_SECONDS = 1000" + RULEDX
    arguments = [*diagnose, *server.options, "--concurrency", "4"]
    with subprocess.Popen(
        [sys.executable, "-c", program, *arguments], stderr=subprocess.PIPE, text=True
    ) as run:
        assert all(stalled.acquire(timeout=120) for _ in range(4))
        run.send_signal(signal.SIGINT)
        assert any("Press Ctrl-C again" in line for line in run.stderr)
        if presses == 2:
            run.send_signal(signal.SIGINT)
        else:
            released.set()
        said = run.communicate(timeout=100)[1]
    released.set()
    assert run.returncode == 130 and "Traceback" not in said
    lines = (tmp_path / "out" / "transcript.jsonl").read_text().splitlines()
    assert [json.loads(line)["kind"] for line in lines] == ["reply"] * saved
    assert server.count == 4
