"""Against a stand-in: Node.js holding a chat's store.db open, as Cursor's CLI does."""

import json

CHAT = "c0ffee00-0000-4000-8000-000000000001"
STORE = f".cursor/chats/0123abcd/{CHAT}/store.db"
PROMPT = {"role": "user", "content": "<user_query>run the tests</user_query>"}


def test_a_live_session_is_a_guess_and_takes_no_prompts(lab):
    lab.write(STORE, "")
    stubborn = 'process.on("SIGTERM", () => {}); setInterval(() => {}, 1000)'
    lab.write("cursor-agent/index.js", f'require("fs").openSync("{STORE}"); {stubborn}')
    lab.spawn("node", "cursor-agent/index.js")
    [session] = lab.until(lambda: lab.run("monitor-ls", "--live").check().records)
    assert (session["id"], session["state"], session["evidence"]) == (CHAT, "idle", "guess")

    lab.write(f".cursor/projects/home-dev/agent-transcripts/{CHAT}/{CHAT}.jsonl", json.dumps(PROMPT) + "\n")
    assert lab.run("monitor-ls", CHAT).check().records[0]["state"] == "running"
    refusal = lab.run("monitor-send", CHAT, "hello")
    assert (refusal.status, refusal.records[0]["result"]) == (3, "refused")
    assert "type the prompt there" in refusal.stderr

    refusal = lab.run("monitor-stop", CHAT)
    assert refusal.status == 3 and "--kill" in refusal.stderr
    [receipt] = lab.run("monitor-stop", "--kill", CHAT).check().records
    assert receipt["result"] == "killed" and "was forced" in receipt["note"]
    assert lab.run("monitor-ls", CHAT).check().records[0]["state"] == "finished"
