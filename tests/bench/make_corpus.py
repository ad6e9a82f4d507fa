#!/usr/bin/python3
"""Write a synthetic home of coding-agent journals, and the true answers about it.

DIR gets Claude Code, Codex and omp journals (50/30/20 %, heavy-tailed, 0.5 MB a session on
average, spread over 90 days), the git projects they ran in, and truth.jsonl, written last.
--opencode adds that many sessions of the same sizes in OpenCode's database, and changes no others.
The same --seed, --now and --home give the same bytes.

truth.jsonl has a line for each journal, so N lines plus one for each Claude subagent:

  id, agent, cwd, model, started, updated, path (relative to DIR), bytes
  parent   the session that started this subagent, else null
  prompts  how many prompts a person typed (0 for a subagent)
  tokens   input (fresh only), output, cache_read, cache_write; subagents not included
  markers  "prompt", "reply" or "tool_result" for each message holding the word zyxquartzine

Traps kept from real journals: Claude repeats a message's usage on each of its split records,
and a subagent's in the parent's tool result; Codex counts cached tokens inside input, keeps
running totals, and sometimes repeats a token_count; both store injected text under the user's
role, and store one message in several records.
"""

import argparse
import time
from pathlib import Path

from corpus.home import write_home


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dir", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--sessions", type=int, required=True, metavar="N")
    parser.add_argument("--opencode", type=int, default=0, metavar="N")
    parser.add_argument("--seed", type=int, default=1, metavar="S")
    parser.add_argument("--now", type=int, default=int(time.time()), metavar="EPOCH")
    parser.add_argument("--home", type=Path, help="where DIR will be mounted (default: DIR)")
    args = parser.parse_args()
    root = args.dir.resolve()
    if args.sessions < 1:
        parser.error("--sessions must be at least 1")
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        parser.error(f"{root} is not an empty folder")

    truth = write_home(root, args.sessions, args.seed, args.now, args.home or root, args.opencode)
    print(f"{len(truth)} journals, {sum(row['bytes'] for row in truth) / 1e6:.0f} MB, in {root}")


if __name__ == "__main__":
    main()
