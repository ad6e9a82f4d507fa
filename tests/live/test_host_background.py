"""What goes on beside a hosted session's turn, or after it."""

import json

import pytest
from lab.agents import Claude, Codex, Omp, OpenCode
from lab.agents.agent import tool_marker
from lab.agents.codex import CODE_MODE_MODEL
from lab.hosted import Hosted
from lab.session import outcome


def subagent_marker(agent, prompt):
    task = prompt.replace("[[", "<<").replace("]]", ">>")
    if isinstance(agent, Codex):
        return tool_marker("multi_agent_v1.spawn_agent", {"message": task})
    if isinstance(agent, Omp):
        return tool_marker("task", {"context": "Demo", "tasks": [{"name": "Scout", "agent": "task", "task": task}]})
    if isinstance(agent, OpenCode):
        return tool_marker("task", {"description": "Work", "subagent_type": "general", "prompt": task})
    return tool_marker("Agent", {"description": "Work", "prompt": task})


@pytest.mark.parametrize("driver", [Claude, Codex, OpenCode, Omp])
def test_a_subagent_keeps_the_session_running_and_is_stopped_with_it(lab, driver):
    agent = driver(lab)
    session = Hosted.at_rest(agent)
    if driver is Omp:  # Its subagents cannot ask.
        session.send(subagent_marker(agent, "[[gate never]]")).check()
        lab.wait_until_heard("[[gate never]]")
    else:
        session.send(subagent_marker(agent, agent.command_marker("touch begun; sleep 600"))).check()
        session.wait_for_ask(command="touch begun; sleep 600")
        assert outcome(session.approve()) == (0, "approved")
        lab.wait_for_file("begun")
    session.wait_for(state="running", subagents=1)
    assert outcome(session.send("held back")) == (0, "queued")

    assert outcome(lab.run("monitor-stop", session.name)) == (0, "interrupted")
    lab.until(lambda: lab.run("pgrep", "-fx", "sleep 600").status == 1)
    session.wait_for(state="idle", queued=1, parked=True)
    assert not lab.heard("held back")
    assert session.turn("next")["outcome"] == "completed"


def test_a_background_command_puts_off_the_idle_exit(lab):
    lab.write(".config/agent-monitor/config.toml", 'host_idle = "100ms"')
    command = "sleep 1; until [ -e go ]; do touch waiting; sleep 0.1; done"
    call = tool_marker("Bash", {"command": command, "run_in_background": True})
    session = Hosted.at_rest(Claude(lab), "--mode", "acceptEdits")
    session.send(call).check()
    session.wait_for_ask()
    session.approve().check()
    session.wait_for(state="idle")
    lab.wait_for_file("waiting")
    assert session.record()["evidence"] == "host"
    lab.write("project/go", "")
    lab.wait_until_ended("monitor-host")
    assert "task-notification" in json.dumps(lab.requests()[-1])
    assert session.record()["state"] == "finished"


def test_codexs_question_outlasts_its_turn(lab):
    session = Hosted.at_rest(Codex(lab), "--model", CODE_MODE_MODEL)
    question = {"title": "Which colour?", "options": ["red", "blue"]}
    asking = tool_marker("request_user_input_async", {"questions": [question]})
    session.turn(asking)
    session.wait_for_ask(kind="question", summary="Which colour?")
    assert "mauve" in session.turn("mauve")["text"]
    session.wait_for(state="idle", asks=[])

    session.turn(asking)
    ask = session.wait_for_ask()
    [receipt] = lab.run("monitor-stop", session.name).check().records
    assert receipt["also_decided"] == [ask["id"]]
    assert (session.record()["state"], session.record()["asks"]) == ("idle", [])


def test_kill_ends_an_agent_that_hangs(lab):
    session = Hosted.at_rest(Claude(lab))
    with session.busy():
        agent = session.agent_pid()
        lab.kill(agent, "STOP")
        assert outcome(lab.run("monitor-stop", "--kill", session.name)) == (0, "killed")
        assert lab.run("test", "-e", f"/proc/{agent}").status == 1
