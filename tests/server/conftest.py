from tests.report.browser import browser, page  # noqa: F401
from tests.report.runs import *  # noqa: F403
