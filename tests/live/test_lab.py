"""The harness itself: the sandbox isolates, and each driver can use its agent."""

import os
import signal

import pytest

from lab.agents import Claude, Codex, EmbeddedCodex, Omp, OpenCode, Pi


def test_sandbox_hides_the_machine(lab):
    assert lab.sh("ls -A /home /root /tmp").stdout.split() == ["/home:", "dev", "/root:", "/tmp:"]
    assert lab.sh("ip -brief address show up | cut -d' ' -f1").lines == ["lo"]
    assert lab.run("readlink", "/proc/1/ns/pid").lines != [os.readlink("/proc/self/ns/pid")]
    assert "PYTEST_CURRENT_TEST" not in lab.run("env").check().stdout


@pytest.mark.parametrize("fixture", ["home", "lab"])
def test_commands_get_pipes_or_terminals(request, fixture):
    place = request.getfixturevalue(fixture)
    assert place.run("cat", stdin='{"a":1}\n').records == [{"a": 1}]
    assert place.sh("false | cat").status == 1
    result = place.run("sh", "-c", "stty size </dev/tty; test -t 2", tty=True, columns=61)
    assert (result.status, result.stdout) == (0, "50 61\n")


@pytest.mark.parametrize("fixture", ["home", "lab"])
def test_followers_are_read_as_they_write(request, fixture):
    follower = request.getfixturevalue(fixture).spawn("cat")
    follower.write('{"a":1}\n')
    assert follower.next_record() == {"a": 1}
    with pytest.raises(TimeoutError):
        follower.next_record(timeout=0.05)
    follower.signal(signal.SIGTERM)
    assert follower.wait().status == -signal.SIGTERM


@pytest.mark.parametrize("hide_tmux", [False, True])
def test_terminal_can_hide_tmux(lab, hide_tmux):
    terminal = lab.terminal("sh", "-c", "env | grep -i tmux; echo end; cat", hide_tmux=hide_tmux)
    terminal.wait_for("end")
    assert (terminal.screen() == "end") == hide_tmux


@pytest.mark.parametrize("driver", [Claude, Codex, EmbeddedCodex, OpenCode, Omp])
def test_agent_replies_and_its_dialogs_take_keys(lab, driver):
    agent = driver(lab).start()
    agent.say("hello")
    assert any("hello" in str(request) for request in lab.requests())

    agent.request_answer()
    agent.answer()
    agent.terminal.wait_for("Result:")

    agent.request_approval("touch allowed && expr 1000 + 234")
    agent.approve()
    lab.until(lambda: "1234" in agent.terminal.screen().rpartition("Result:")[2])
    assert (lab.home / "project/allowed").exists()

    agent.request_approval("touch denied")
    agent.deny()
    agent.say("goodbye")
    assert not (lab.home / "project/denied").exists()


@pytest.mark.parametrize("driver", [Codex, EmbeddedCodex])
def test_codex_uses_its_daemon_unless_embedded(lab, driver):
    driver(lab).start().say("hello")
    socket = lab.home / ".codex/app-server-control/app-server-control.sock"
    assert socket.is_symlink() == (driver is Codex)


def test_pi_replies(lab):
    Pi(lab).start().say("hello")
