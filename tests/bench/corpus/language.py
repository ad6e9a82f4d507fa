"""Text with the word frequencies, escapes and scripts that real journals hold."""

import itertools
import random

WORDS, LINES = 80_000, 150_000
COMMON_WORDS = """
the to of a and in is it for that if return this with not on be const error file
test as int from we string value function name type data new import null true false path result
list add fix use run build line user config request response check update read write class void
index size key state time default should when case else while async await token session cache
buffer parse server client thread query table commit branch merge failed passed warning timeout
""".split()
FOREIGN_WORDS = "naïve café größe señal ошибка файл 错误 测试 テスト 오류 λόγος → ✓ ✗ — … 🚀 🎉".split()
LINE_SHAPES = (
    "    {0}_{1} = {2}.{3}({4}, {n});",
    '\tif ({0} != "{1}") {{ return {2}->{3}[{n}]; }}',
    '        printf("{0} {1}: %s\\n", {2}_{3});',
    "    // {0} {1} {2} {3} {4} {5} {6}",
    "src/{0}/{1}_{2}.cpp:{n}: {3} {4} '{5}' {6}",
    '  "{0}": "{1} {2}", "{3}": {n},',
    "\x1b[32m✓\x1b[0m {0} {1} {2} {3} ({n} ms)",
    "{0} {1} {2} {3} {4} {5} {6} {7}.",
    "+  const {0} = await {1}.{2}(`/{3}/${{{4}}}`);",
    "[{n}] INFO {0}.{1}: {2} {3} {4} id={hash:08x}",
    "    }}",
)
SHAPE_WEIGHTS = (16, 12, 6, 12, 8, 8, 1, 14, 10, 5, 8)


def zipf_weights(count: int) -> list[float]:
    return list(itertools.accumulate(1 / (rank + 2.7) for rank in range(count)))


class Language:
    """A Zipf vocabulary, and a pool of code and log lines made from it."""

    def __init__(self, rng: random.Random) -> None:
        syllables = [c + v + e for c in "bcdfghklmnprstvw" for v in "aeiou" for e in ("", *"nrst")]
        coined = ("".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(WORDS))
        self.words = list(dict.fromkeys([*COMMON_WORDS, *coined]))
        self.words[800:800] = FOREIGN_WORDS
        self.weights = zipf_weights(len(self.words))
        self.lines = [
            shape.format(*self.pick(rng, 8), n=rng.randrange(2000), hash=rng.getrandbits(32))
            for shape in rng.choices(LINE_SHAPES, SHAPE_WEIGHTS, k=LINES)
        ]
        self.instructions = self.prose(rng, 3000)
        self.tool_manual = self.prose(rng, 5000)

    def pick(self, rng: random.Random, count: int) -> list[str]:
        return rng.choices(self.words, cum_weights=self.weights, k=count)

    def prose(self, rng: random.Random, count: int) -> str:
        words = self.pick(rng, count + 2)
        sentences = (" ".join(words[i : i + 14]).capitalize() for i in range(0, len(words), 14))
        return "".join(s + rng.choice((". ", ". ", ".\n\n")) for s in sentences).rstrip()

    def output(self, rng: random.Random, size: int) -> str:
        lines = rng.choices(self.lines, k=1 + size // 45)
        return "\n".join([*lines, f"{rng.getrandbits(48):012x}"])
