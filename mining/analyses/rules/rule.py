"""A rule or pattern, in a file's notation and in words. Its conditions are the keys of a `Vocabulary`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from django.utils.text import capfirst

from core.words import mid_sentence
from mining.analyses.blocks import Pattern
from mining.analyses.line_notes import line_notes

AND, LATER, THEN = " & ", " ; ", " => "


class Rule(NamedTuple):
    """Only a sequence has more than one step. A pattern is a rule with nothing on its right."""

    steps: tuple[tuple[str, ...], ...]
    right: str = ""

    @classmethod
    def of(cls, steps: Iterable[Iterable[str]], right: str = "") -> "Rule":
        return cls(tuple(tuple(sorted(set(step))) for step in steps), right)

    @classmethod
    def read(cls, notation: str) -> "Rule":
        left, _, right = notation.partition(THEN)
        steps = ((unquote(key.strip()) for key in step.split(AND)) for step in left.split(LATER))
        return cls.of(steps, unquote(right.strip()))

    @property
    def notation(self) -> str:
        left = LATER.join(AND.join(map(_escape, step)) for step in self.steps)
        return f"{left}{THEN}{_escape(self.right)}" if self.right else left

    @property
    def left(self) -> list[str]:
        return [key for step in self.steps for key in step]

    @property
    def keys(self) -> list[str]:
        return [*self.left, self.right] if self.right else self.left


# An exported file: the settings that give its rules their meaning, and each rule with its figures where it
# was found, which are "support", "confidence", "lift" and "folded".
RuleFile = tuple[dict[str, str], Sequence[tuple[Rule, dict[str, Any]]]]


def steps_in_words(steps: Iterable[Iterable[str]]) -> str:
    return ", later ".join(" and ".join(map(mid_sentence, step)) for step in steps)


def word_rule(summary: Mapping[str, Any], pattern: Pattern) -> Pattern:
    labels = summary["item_labels"]
    steps = [[labels[key] for key in step] for step in pattern["steps"]]
    right = labels.get(pattern["right"], "")
    text = steps_in_words(steps)
    if right and summary["groups"]:
        text += f": typical of the group {right}"
    elif right:
        then = "then later" if summary["definition"]["kind"] == "sequences" else "then"
        text = f"If {text}, {then} {mid_sentence(right)}"
    words = {"text": capfirst(text), "steps": steps, "right": right, "notes": line_notes(pattern, summary)}
    # "confirmed" is the verdict's name in the API and in files.
    return words if pattern.get("verdict") is None else words | {"confirmed": pattern["verdict"]}


def _escape(key: str) -> str:
    for mark in ("%", "&", ";", "=>"):
        key = key.replace(mark, f"%{ord(mark[0]):X}{mark[1:]}")
    return key
