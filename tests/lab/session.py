"""A live session as our tools show it."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from lab.agents import Agent
from lab.process import Record, Result
from lab.waiting import until

_gate_numbers = count(1)


class Session:
    def __init__(self, agent: Agent, record: Record) -> None:
        self.agent = agent
        self.lab = agent.lab
        self.id: str = record["id"]
        self.name = f"@{record['n']}"

    @classmethod
    def of(cls, agent: Agent) -> "Session":
        """Plays a first turn in a started agent, since some have no session until then."""

        def newest() -> Record | None:
            records = agent.lab.run("monitor-ls", "--live", "--agent", agent.name).check().records
            new = [record for record in records if record["id"] not in older and record["prompts"]]
            return new[0] if new else None

        before = agent.lab.run("monitor-ls", "--all").check().records
        older = {record["id"] for record in before if record["prompts"]}
        agent.say("hello")
        session = cls(agent, until(newest, what="the session to be listed"))
        session.wait_for(state="idle")
        return session

    def record(self) -> Record:
        [record] = self.lab.run("monitor-ls", self.id).check().records
        return record

    def wait_for(self, **fields: object) -> Record:
        """Returns the first listing of the session that has these values."""
        seen: Record = {}

        def matches() -> bool:
            seen.update(self.record())
            return all(seen[name] == value for name, value in fields.items())

        try:
            until(matches, what=str(fields))
        except TimeoutError as error:
            error.add_note(f"last listed as {seen}")
            raise
        return seen

    def wait_for_asks(self, number: int, **fields: object) -> list[Record]:
        """Returns the open asks that have these values, once there are that many."""
        seen: list[Record] = []

        def matching() -> list[Record] | None:
            seen[:] = self.record()["asks"]
            asks = [ask for ask in seen if fields.items() <= ask.items()]
            return asks if len(asks) == number else None

        try:
            return until(matching, what=f"{number} of {fields}")
        except TimeoutError as error:
            error.add_note(f"last listed {seen}")
            raise

    def wait_for_ask(self, **fields: object) -> Record:
        """The same for one ask, which is answerable unless the fields say otherwise."""
        fields.setdefault("answerable", True)
        return self.wait_for_asks(1, **fields)[0]

    def entries(self, kinds: str) -> list[Record]:
        return self.lab.run("monitor-tail", "--all", "--kind", kinds, self.id).check().records

    def texts(self, kinds: str) -> list[str]:
        return [entry["text"] for entry in self.entries(kinds)]

    def send(self, text: str, *options: str) -> Result:
        return self.lab.run("monitor-send", *options, self.name, stdin=text)

    def wait_for_last_prompts(self, *texts: str) -> None:
        until(lambda: tuple(self.texts("prompt")[-len(texts) :]) == texts, what=f"prompts {texts}")

    def approve(self, *options: str) -> Result:
        return self.lab.run("monitor-approve", *options, self.name)

    def play(self, prompt: str) -> None:
        """Types a prompt, and waits for a turn that ends without asking anything."""
        turns = len(self.entries("turn_end"))
        self.agent.prompt(prompt)
        until(lambda: len(self.entries("turn_end")) > turns, what="the turn to end")
        self.wait_for(state="idle")

    @contextmanager
    def busy(self, then: str = "") -> Iterator[None]:
        """Keeps a turn waiting for the model, which afterwards obeys the markers in `then`."""
        gate = f"gate-{next(_gate_numbers)}"
        prompts = self.record()["prompts"]
        self.agent.prompt(f"[[gate {gate}]]{then}")
        self.lab.wait_until_heard(f"[[gate {gate}]]")
        self.wait_for(state="running", prompts=prompts + 1)
        yield
        self.lab.write(gate, "")


def outcome(result: Result) -> tuple[int | str, ...]:
    """A command's exit status, then the result of each receipt."""
    return (result.status, *(receipt["result"] for receipt in result.records))
