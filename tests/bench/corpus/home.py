"""A whole home: projects, the sessions that ran in them, and the truth about those."""

import itertools
import multiprocessing
import random
from pathlib import Path

from corpus.claude import Claude
from corpus.codex import Codex
from corpus.journal import DAY, Journal, Json, Plan, encode, lognormal
from corpus.language import Language, zipf_weights
from corpus.omp import Omp
from corpus.opencode import OpenCode, Tables, write_database

TRUTH = "truth.jsonl"
MEAN_BYTES, SIZE_SIGMA, MAX_BYTES = 450_000, 1.5, 60_000_000
PROJECTS = 40
AGENT_MIX: tuple[type[Journal], ...] = (Claude, Codex, Claude, Omp) * 2 + (Claude, Codex)

# Given to each worker once, since it is too large to send with every plan.
worker_language: Language


def write_home(
    root: Path, sessions: int, seed: int, now: int, mounted_at: Path, opencode_sessions: int = 0
) -> list[Json]:
    """Fills root, and returns the truth."""
    rng = random.Random(seed)
    language = Language(rng)
    words = language.words[200 : 200 + PROJECTS]
    names = [f"{word}-{rng.choice(('api', 'web', 'cli', 'lib'))}" for word in words]
    for name in names:
        make_project(root, name)
    cwds = [f"{mounted_at}/src/{name}" for name in names]
    plans = make_plans(rng, sessions, cwds, now)
    jobs = zip(itertools.cycle(AGENT_MIX), plans, itertools.repeat(root))
    with multiprocessing.Pool(initializer=start_worker, initargs=(language,)) as pool:
        truth = [row for rows in pool.starmap(write_session, jobs, chunksize=8) for row in rows]
        if opencode_sessions > 0:
            plans = sorted(make_plans(rng, opencode_sessions, cwds, now), key=lambda plan: plan.end)
            truth += write_database(root, pool.imap(play_opencode, plans, chunksize=8))
    (root / TRUTH).write_bytes("".join(encode(row) + "\n" for row in truth).encode())
    return truth


def make_project(root: Path, name: str) -> None:
    git = root / "src" / name / ".git"
    for folder in ("objects", "refs/heads"):
        (git / folder).mkdir(parents=True)
    (git / "HEAD").write_text("ref: refs/heads/main\n")
    (git / "config").write_text(f'[remote "origin"]\n\turl = https://example.com/{name}.git\n')


def make_plans(rng: random.Random, count: int, cwds: list[str], now: int) -> list[Plan]:
    """Draws sizes, then scales them so that every seed gives a corpus of about the same size."""
    sizes = [min(lognormal(rng, MEAN_BYTES, SIZE_SIGMA), MAX_BYTES) for _ in range(count)]
    scale = 1.08 * MEAN_BYTES * count / sum(sizes)
    places = rng.choices(cwds, cum_weights=zipf_weights(len(cwds)), k=count)
    return [
        Plan(rng.getrandbits(64), cwd, size * scale, now - rng.uniform(0, 89 * DAY))
        for size, cwd in zip(sizes, places)
    ]


def start_worker(language: Language) -> None:
    global worker_language
    worker_language = language


def play_opencode(plan: Plan) -> tuple[Tables, Json]:
    journal = OpenCode(plan, worker_language)
    journal.play()
    return journal.tables, journal.truth(journal.size)


def write_session(agent: type[Journal], plan: Plan, root: Path) -> list[Json]:
    journal = agent(plan, worker_language)
    journal.play()
    return journal.save(root)
