"""Regular expressions, against RE2 as ONNX Runtime has it."""

import itertools
import random
import re

import pytest
from onnx import helper

import stickle
from one_node import model_of, one_node, strings
from oracle import compile_model, run_onnxruntime

LETTERS = "abK_1 \n-éÉ\u212a🍐"
TEXTS = ["".join(text) for length in range(4) for text in itertools.product(LETTERS, repeat=length)]
TEXTS += [
    "a{,2}",
    "a{1",
    "a{01}",
    "]",
    "[",
    "a.b",
    "\t",
    "\v",
    "\0",
    "\u017f",
    "aaaaab",
    "a*",
    "ß",
    "\\",
]
ATOMS = r"""a b K k é 🍐 . \w \W \d \D \s \S \n \- [ab] [^a] [a-é] [^\W\d] [\s-] [[:alpha:]]
    [[:^lower:]1] \pL \p{Lu} \PL \p{^Ll} \x61 \x{e9} \141 ^ $ \A \z \b""".split()  # noqa: SIM905


def draw(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(ATOMS)
    left, right = draw(rng, depth - 1), draw(rng, depth - 1)
    repetition = rng.choice(["*", "+", "?", "*?", "{2}", "{0,2}", "{1,}"])
    flags = rng.choice(["i", "m", "s", "im", "-i", "U"])
    forms = [left + right, f"{left}|{right}", f"({left}){repetition}", f"(?{flags}:{left}){right}"]
    return rng.choice([*forms, left + right, f"(?:(?{flags}){left})"])


def compare(patterns, make_node, texts=TEXTS):
    feed = {"x": strings(*texts)}
    model = model_of([make_node(p, f"y{place}") for place, p in enumerate(patterns)], feed)
    outputs = zip(compile_model(model).run(feed), run_onnxruntime(model, feed), strict=True)
    for pattern, (ours, theirs) in zip(patterns, outputs, strict=True):
        for text, own, other in zip(texts, ours.tolist(), theirs.tolist(), strict=True):
            assert own == other, f"{pattern!r} on {text!r}"


def match_whole(pattern, output):
    return helper.make_node("RegexFullMatch", ["x"], [output], pattern=pattern)


def find_tokens(pattern, output):
    options = {"mark": 0, "mincharnum": 1, "pad_value": "", "tokenexp": pattern}
    return helper.make_node("Tokenizer", ["x"], [output], domain="com.microsoft", **options)


def test_corners_of_the_syntax():
    patterns = r"""a{,2} a{1 a{01} []] [^]] [[] [a-] [-a] [a\]] \Qa.b\E \Qa* \Qab\E+ (?P<n>a)b a||b
        () (|a)+ (a*)*b a{0} (?i)k (?i)\w (?i)\W (?i)[^k] (?i)s (?i)\p{Lu} (?i)ẞ a(?i)k|é (a(?i)b)k
        \0 \v [[:space:]] [[:punct:]] [[:cntrl:]] [[:word:]]+ \p{Any}* \pC \pZ a\Bb .\B. (?m)a$\n^b
        (?s).+ \\ [\d-a] a{2,1000}b ^* (?i)[[:upper:]]""".split()  # noqa: SIM905
    compare(["", *patterns], match_whole)


@pytest.mark.parametrize("make_node", [match_whole, find_tokens])
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 9))]
)
def test_random_patterns(make_node, seed):
    rng = random.Random(seed)
    compare([draw(rng, 3) for _ in range(100 if make_node is match_whole else 30)], make_node)


def test_attempts_that_read_far_and_fail():
    rng = random.Random(0)
    texts = ["".join(rng.choices("aébc ", [60, 9, 1, 1, 1], k=300)) for _ in range(40)]
    patterns = ["a*b", "a|[aé]*b", "(aa|é)*b|c", r"é|\b[^ ]+c", "(.{20})+b", "a{3}|a[^b]*c$"]
    compare(patterns, find_tokens, texts)
    # Reading on from each of these characters would take an hour.
    compare([r"\w+@\w+"], find_tokens, ["a" * 2_000_000 + " a@b"])


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("(?=a)a", "looking ahead or behind"),
        (r"(a)\1", r"'\1' is not part of RE2's syntax"),
        (r"(?u)\w+", "'(?u' is not part"),
        (r"\p{Greek}", r"'\p{Greek}' is not supported; general categories such as '\p{Lu}' are"),
        (r"\C", "one byte of a character"),
        ("a**", "'*' has nothing to repeat"),
        ("a{2,1}", "the counts in '{2,1}'"),
        ("[b-a]", "runs backwards"),
        ("[a", "ends too early"),
        ("(a", "lacks a ')'"),
        ("a)", "')' too many"),
        ("[[:nice:]]", "no class"),
        ("(" * 70 + ")" * 70, "nest more than 64 deep"),
        ("((a{999}){999}){999}", "automaton would be too large"),
        ("[ab]*a[ab]{40}", "automaton would be too large"),
    ],
)
def test_refusals_name_the_pattern(pattern, reason):
    message = f"{re.escape(pattern)}' cannot be used: .*{re.escape(reason)}"
    with pytest.raises(stickle.Error, match=message):
        compile_model(one_node("RegexFullMatch", strings("a"), pattern=pattern)[0])
