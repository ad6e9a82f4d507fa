"""monitor-setup changes a settings file without losing anything of its owner's."""

import json
import os
import signal

import pytest

OPENCODE_SETTINGS = ".config/opencode/opencode.jsonc"
OPENCODE_BRIDGE = ".config/opencode/plugins/agent-monitor.ts"


def test_a_hard_link_stays_linked(home):
    settings = home.write(".claude/settings.json", '{"model": "x"}\n')
    (copy := home.home / "dotfile").hardlink_to(settings)

    home.run("monitor-setup", "claude").check()
    assert "monitor-hook" in copy.read_text()
    home.run("monitor-setup", "--uninstall", "claude").check()

    assert copy.samefile(settings)
    assert json.loads(copy.read_text()) == {"model": "x"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_the_owner_is_kept(home):
    settings = home.write(".claude/settings.json", "{}")
    os.chown(settings, 1000, 1000)
    home.run("monitor-setup", "claude").check()
    assert "monitor-hook" in settings.read_text()
    assert (settings.stat().st_uid, settings.stat().st_gid) == (1000, 1000)


def test_an_edit_between_reading_and_writing_is_kept(home):
    state = home.write(".claude.json", "{}")
    edit = home.write("edit", '{"mine": 1}')
    home.run("monitor-setup", "claude").check()
    # strace stops monitor-setup at the sync of its draft, until the edit is saved.
    stop_at_sync = ("strace", "-D", "-o", "trace", "-e", "inject=fsync:signal=STOP:when=1")
    environment = {"LSAN_OPTIONS": "detect_leaks=0"}  # The leak check cannot run under strace.
    setup = home.spawn(*stop_at_sync, "monitor-setup", "--mcp", "claude", env=environment)
    trace = home.home / "trace"
    home.until(lambda: trace.exists() and "stopped by SIGSTOP" in trace.read_text())

    edit.rename(state)
    setup.signal(signal.SIGCONT)

    setup.wait().check()
    assert json.loads(state.read_text()).keys() == {"mine", "mcpServers"}


def test_opencode_settings_may_have_trailing_commas(home):
    original = '{\n  // mine\n  "plugin": ["a,]",],\n  "autoupdate": false,\n}\n'
    settings = home.write(OPENCODE_SETTINGS, original)

    home.run("monitor-setup", "--mcp", "opencode").check()
    assert "monitor-mcp" in settings.read_text()
    home.run("monitor-setup", "--uninstall", "opencode").check()

    assert settings.read_text() == original


def test_a_failed_step_does_not_stop_the_others(home):
    settings = home.write(OPENCODE_SETTINGS, "{broken")

    result = home.run("monitor-setup", "--mcp", "opencode")

    assert result.status == 2
    assert [step["result"] for step in result.records] == ["installed"]
    assert (home.home / OPENCODE_BRIDGE).exists()
    assert settings.read_text() == "{broken"
