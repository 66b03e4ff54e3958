from tests.report.runs import *  # noqa: F403
