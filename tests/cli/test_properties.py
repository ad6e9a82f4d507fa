"""No answer depends on when, in which order or by which tool the journals were indexed.

A test's name ends in its seed. MONITOR_SEEDS="$(seq 50)" tries others.
"""

import os
import random
import re
import shutil
from functools import partial

import pytest

from cli.journals import cache_of, entries, everything
from cli.opencode_db import DUMP, Database, captured_events
from lab.home import CAPTURES

pytestmark = [
    pytest.mark.parametrize("captures", ["claude-code", "codex", "omp", "opencode", "pi"]),
    pytest.mark.parametrize("seed", os.environ.get("MONITOR_SEEDS", "1").split()),
]

# Each keeps a part of the index of its own.
INDEXERS = [
    ["monitor-ls", "--all", "--archived", "--subagents"],
    ["monitor-grep", "--archived", "--subagents", "-i", "hello|echo"],
    ["monitor-usage", "--by=session,day,model"],
]


def answers(home):
    """One record after another, so that a failure shows the first that differs."""
    sessions = everything(home)
    queries = [*INDEXERS[1:], ["monitor-grep", "--archived", "--subagents", "--tools", "."]]
    results = [home.run(*query).check().records for query in queries]
    results += [sessions.values(), entries(home, "--all", "--inherited", *sessions)]
    assert all(results)
    return [record for result in results for record in result]


def assert_as_if_fresh(home):
    indexed = answers(home)
    shutil.rmtree(cache_of(home))
    assert indexed == answers(home)


def append(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(content)


def writes_of(home, captures, rng, cuts):
    """For each file, or each session of a database, the steps that write it."""
    if captures == "opencode":
        database = Database(home)
        sessions = re.findall(r"^INSERT INTO session VALUES\('(\w+)'", DUMP, re.M)
        wholes = [(captured_events(id), partial(publish, database)) for id in sessions]
    else:
        source = CAPTURES / captures / "home"
        wholes = [
            (path.read_bytes(), partial(append, home.home / path.relative_to(source)))
            for path in sorted(source.rglob("*"))
            if path.is_file()
        ]
    writes = []
    for content, write in wholes:
        ends = sorted(rng.randint(0, len(content)) for _ in range(cuts))
        writes.append([partial(write, content[a:b]) for a, b in zip([0, *ends], [*ends, None])])
    return writes


def publish(database, events):
    for type, data in events:
        database.publish(type, data)


def index_somehow(home, rng, *names):
    """A file that is cut may be reported, so the status does not count."""
    for tool in rng.sample(INDEXERS, rng.randint(1, len(INDEXERS))):
        home.run(*tool, *names)


def test_journals_that_are_cut_anywhere_and_then_completed(home, captures, seed):
    rng = random.Random(seed)
    for steps in zip(*writes_of(home, captures, rng, cuts=8)):
        index_somehow(home, rng)
        for write in steps:
            write()
    assert_as_if_fresh(home)


def test_journals_that_appear_in_any_order(home, captures, seed):
    rng = random.Random(seed)
    writes = writes_of(home, captures, rng, cuts=0)
    rng.shuffle(writes)
    for (write,) in writes:
        write()
        if rng.random() < 0.3:
            index_somehow(home, rng)
    assert_as_if_fresh(home)


def test_sessions_that_are_indexed_by_name_in_any_order(home, captures, seed):
    rng = random.Random(seed)
    home.add_captures(captures)
    fresh, ids = answers(home), sorted(everything(home))
    shutil.rmtree(cache_of(home))
    for id in rng.sample(ids, len(ids) * 2 // 3):
        home.run(*rng.choice([*INDEXERS, ["monitor-tail"]]), id)
    assert answers(home) == fresh
