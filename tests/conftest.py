"""The fixtures: `home` for tests of files alone, `lab` for tests with live processes."""

import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from lab.home import Home
from lab.sandboxed import Lab


def scratch(kind):
    # Not pytest's tmp_path, which is kept afterwards and too long to hold a socket.
    with TemporaryDirectory(prefix="monitor-") as folder:
        with closing(kind(Path(folder))) as home:
            yield home
        if reports := home.sanitizer_reports():
            pytest.fail(reports, pytrace=False)


@pytest.fixture
def home():
    yield from scratch(Home)


@pytest.fixture
def lab():
    yield from scratch(Lab)


def forbid_skip_in_ci(report):
    if not report.skipped or hasattr(report, "wasxfail") or "only root" in report.longrepr[-1]:
        return
    if os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI allows no skips. {report.longrepr[-1]}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    forbid_skip_in_ci(report)
    if report.failed and report.when != "teardown" and "lab" in item.funcargs:
        for terminal in item.funcargs["lab"].terminals:
            report.sections.append((f"Screen of {terminal.name}", terminal.screen()))


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    forbid_skip_in_ci((yield).get_result())
