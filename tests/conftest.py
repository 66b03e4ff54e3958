import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from ruledx.cli.main import main

pytest_plugins = ["tests.report.runs", "tests.report.browser"]

# Test workers share the cores, and numerical libraries' own threads would fight over them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _forget_models_and_keys():
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "RULEDX_API_KEY")) or name == "RULEDX_MODEL":
            del os.environ[name]


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_developers_settings(tmp_path_factory):
    """No test sees a real key, a named model, or the checkout's .env."""
    _forget_models_and_keys()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture(autouse=True)
def _no_settings_left_behind():
    yield
    _forget_models_and_keys()


@pytest.fixture(scope="session")
def ruledx_command():
    """Calls the command line in this process, and checks whether it succeeded."""

    def call(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result.output

    return call


@pytest.fixture(scope="session")
def real_table():
    """The path of a public clinical table, which the project does not ship."""

    def find(name):
        folder = os.environ.get("RULEDX_DATA_DIR")
        if not folder or not (Path(folder) / name).exists():
            pytest.skip(f"set RULEDX_DATA_DIR to a folder that holds {name}")
        return Path(folder) / name

    return find
