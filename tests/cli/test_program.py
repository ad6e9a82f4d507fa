"""One program holds every tool, and the name of a link selects which one runs."""

import shutil

from lab.home import BIN


def test_each_link_runs_its_tool(home):
    tools = [page.name for page in BIN.glob("monitor-*") if page.name not in ("monitor-hook", "monitor-host")]
    assert "monitor-ls" in tools
    assert [home.run(tool, "--version").check().stdout.split()[0] for tool in tools] == tools


def test_a_link_of_any_name_runs_the_tool_that_it_points_to(home):
    (home.home / "sessions").symlink_to(BIN / "monitor-ls")
    (home.home / "s").symlink_to("sessions")
    assert home.run(home.home / "s", "--version").check().stdout.startswith("monitor-ls ")


def test_a_copy_of_a_tool_runs_that_tool(home):
    copy = shutil.copy(BIN / "monitor-usage", home.home)
    assert home.run(copy, "--version").check().stdout.startswith("monitor-usage ")


def test_no_library_is_loaded_from_the_working_directory(home):
    home.write("libm.so.6", "not a library")
    assert home.run("monitor-ls", "--version").status == 0


def test_the_program_itself_names_the_tools(home):
    result = home.run("agent-monitor")
    assert (result.status, result.stdout) == (2, "")
    assert "monitor-ls" in result.stderr
