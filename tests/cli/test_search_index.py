"""The search index and the sieve only spare work: they change no result."""

import fcntl
import json
import random
import re
import shutil
import signal
import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing

import pytest

from cli.journals import ClaudeJournal, CodexJournal, cache_of, entries, everything
from cli.opencode_db import Conversation, Database
from lab.home import CHECKOUT

MARKER = "zyxquartzine"
WORDS = """build test kelvin \u212aELVIN mas\u017f mass Straße STRAẞE λόγος ΛΌΓΟΣ ошибка ОШИБКА 错误 测试
テスト 🚀 𐐀𐐨 𠮷野家 µm Μm a/b say"hi" back\\slash <tag> tab\\t 2027 x_y Ünï""".split()


def hits(home, *arguments):
    result = home.run("monitor-grep", "--subagents", *arguments)
    assert (result.status, result.stderr) == (0 if result.stdout else 1, "")
    return result.records


def indexed_journals(home):
    path = cache_of(home) / "search.sqlite"
    try:
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
            return database.execute("SELECT count(*) FROM digests").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def await_indexer(home, journals):
    home.until(lambda: indexed_journals(home) == journals)
    with (cache_of(home) / "search.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


@pytest.mark.optimised
def test_the_corpus(home):
    """It is large enough for the first search to leave indexing to the background."""
    corpus = home.home / "corpus"
    script = CHECKOUT / "tests/bench/make_corpus.py"
    home.run(sys.executable, script, corpus, "--sessions=170", "--opencode=20").check()
    for folder in corpus.iterdir():
        folder.rename(home.home / folder.name)
    truth = [json.loads(text) for text in (home.home / "truth.jsonl").read_text().splitlines()]
    planted = Counter((row["id"], kind) for row in truth for kind in row["markers"])
    assert {kind for _, kind in planted} == {"prompt", "reply", "tool_result"}
    said = Counter({key: count for key, count in planted.items() if key[1] != "tool_result"})

    def markers(*flags):
        return Counter((hit["session"], hit["kind"]) for hit in hits(home, *flags, MARKER))

    for flags in ([MARKER], ["--tools", MARKER], ["-l", MARKER], ["-c", "the"]):
        shutil.rmtree(cache_of(home), ignore_errors=True)
        first = hits(home, *flags)
        await_indexer(home, len(truth))
        assert first == hits(home, *flags) != []
    assert markers() == said and markers("--tools") == planted
    index = b"".join(path.read_bytes() for path in cache_of(home).glob("search.*"))
    assert len(index) < 0.02 * sum(row["bytes"] for row in truth)
    assert MARKER.encode() not in index and b" the " not in index

    for delay in (0.005, 0.02, 0.05, 0.1):
        shutil.rmtree(cache_of(home))
        indexers = [home.spawn("monitor-grep", "--index") for _ in range(2)]
        search = home.spawn("monitor-grep", "--agent=omp", "--since=30d", MARKER)
        time.sleep(delay)
        for process in (*indexers, search):
            if process.running:
                process.signal(signal.SIGKILL)
            process.wait()
        home.run("monitor-grep", "--index").check()
        assert markers() == said


@pytest.mark.threaded
def test_only_searching_makes_the_index_and_it_spares_reading(home):
    journal = ClaudeJournal(home).turn("first " + "hay " * 200)
    for number in range(50):
        journal.call(f"call{number}", "ls").result(f"call{number}", "x" * 100_000)
    everything(home)
    assert not (cache_of(home) / "search.sqlite").exists()

    def bytes_read(word):
        script = f"monitor-grep {word} >/dev/null; grep rchar /proc/$$/io; true"
        return int(home.sh(script).stdout.split()[1])

    assert bytes_read("first") > 5_000_000
    assert bytes_read("first") < 1_000_000
    journal.turn("second")
    assert bytes_read("second") < 1_000_000
    assert [hit["text"] for hit in hits(home, "second")] == ["second"]
    journal.path.unlink()
    assert hits(home, "second") == [] and indexed_journals(home) == 0


def random_text(rng):
    words = rng.choices(WORDS, k=rng.randint(1, 4)) + [f"id{rng.randrange(300)}z"]
    rng.shuffle(words)
    return "".join(word + rng.choice("  \n-") for word in words).strip()


def random_pattern(rng, depth=0):
    word = rng.choice([rng.choice(WORDS), f"id{rng.randrange(300)}z"])
    start = rng.randrange(len(word))
    piece = re.sub(r"[\\]", r"\\\\", rng.choice([word, word, word[start : start + 4]]))
    shapes = ["{0}", "{0}", "{0}", "(?i:{0})", r"\d\d\dz", "[k-m]..[sv]", r"\n\S", "^.", "[^ -~]{{3}}"]
    if depth < 2:
        shapes += ["(?:{1}|{2})", "(?:{1}).*(?:{2})", "(?:{1})?(?:{2})", r"(?:{1})[\n -](?:{2})",
                   "(?:{1})+", "(?:{1}|)", "[a-c]?{0}[ -]", "{0}$"]
    parts = [random_pattern(rng, depth + 1) if depth < 2 else "" for _ in range(2)]
    return rng.choice(shapes).format(piece, *parts)


def respelt(rng, line):
    """The same record, in another of the spellings that JSON allows."""
    text = json.dumps(json.loads(line), ensure_ascii=rng.random() < 0.3, separators=(",", ":"))
    for plain, escaped in (("uild", r"\u0075ild"), ("a/b", r"a\/b"), ("ELV", r"E\u004CV")):
        text = text.replace(plain, escaped) if rng.random() < 0.2 else text
    return text.encode() + b"\n"


@pytest.mark.optimised
def test_every_way_of_searching_equals_a_plain_scan(home):
    """Python's own expressions, over all that monitor-tail prints, are the plain scan."""
    rng = random.Random(1)
    journals = [ClaudeJournal(home) for _ in range(12)] + [CodexJournal(home).begin() for _ in range(8)]
    database = Database(home)
    chats = [Conversation(database) for _ in range(3)]
    patterns_with_hits = 0
    for round in range(4):
        for journal in rng.sample(journals, 14):
            known = journal.path.stat().st_size if journal.path.exists() else 0
            journal.prompt(random_text(rng)).call(f"c{round}", random_text(rng))
            journal.result(f"c{round}", random_text(rng) + " pad" * rng.randrange(20_000))
            journal.reply(random_text(rng) + " pad" * rng.choice([0, 0, 0, 5000]))
            with journal.path.open("r+b") as file:
                file.seek(known)
                lines = file.readlines()
                file.truncate(file.seek(known))
                file.writelines(respelt(rng, line) for line in lines)
        rng.choice(chats).turn(random_text(rng))
        whole = entries(home, "--all", *everything(home))
        for _ in range(30):
            pattern, flags = random_pattern(rng), rng.choice([[], ["-i"]])
            compiled = re.compile(pattern, re.M | (re.I if flags else 0))
            matching = [entry for entry in whole if compiled.search(entry["text"])]
            patterns_with_hits += bool(matching)
            for tools, kinds in (([], ()), (["--tools"], ("tool_call", "tool_result"))):
                expected = [e for e in matching if e["kind"] in ("prompt", "reply", *kinds)]
                got = hits(home, *flags, *tools, "-e", pattern)
                key = lambda entry: (entry["session"], entry["seq"])
                assert sorted(got, key=key) == sorted(expected, key=key), (pattern, flags, tools)
    assert 60 < patterns_with_hits < 120


def test_opencode_is_searched_by_turns(home):
    """The turns are long enough for a block each, and those of other kinds lie between."""
    database = Database(home)
    chat = Conversation(database)
    for number in range(24):
        chat.prompt(f"ask{number}z " + "hay " * 1100).step()
        chat.tool(f"c{number}", "completed", output="x" * 200_000)
        if number % 3 == 0:
            chat.prompt(f"joined{number}z").say(f"meanwhile{number}z").complete(finish="stop").step()
        chat.say(f"reply{number}z").complete(finish="stop")
        if number % 4 == 0:
            chat.prompt("hay " * 1100).step().begin("user").complete(error={"name": "Failure"})
            chat.part("user", type="text", text=f"raced{number}z")
        if number % 5 == 0:
            chat.begin("user").part("user", type="compaction").step().say("reply0z again")
            chat.complete(finish="stop")
    home.run("monitor-grep", "--index").check()
    whole = entries(home, "--all", "--kind", "prompt,command,reply", chat.id)
    for word in ("ask0z", "ask23z", "reply0z", "reply6z", "joined9z", "raced8z", "compact", "z"):
        assert hits(home, word) == [entry for entry in whole if word in entry["text"]] != []
    script = "monitor-grep reply17z >/dev/null; grep rchar /proc/$$/io"
    database.connection.close()
    assert int(home.sh(script).stdout.split()[1]) < 1_500_000

    database.connection = sqlite3.connect(database.path)
    database.execute("DELETE FROM event WHERE seq < 50")
    assert [hit["text"] for hit in hits(home, "reply1z|reply22z")] == ["reply1z", "reply22z"]
    assert len(hits(home, "--tools", "c17")) == 1
