"""Conditions on an admission that are true, false or undecided, and that know which blanks leave them so.

A rule is SQL over the snapshot's `admissions`, where NULL is "undecided". Rules join with `&`, `|` and `~`
as SQL's do: false and undecided is false, and true or undecided is true.

>>> (answer("reperfusion", "lysis") & ~stated("arrival_route", "transfer")).sql
"((reperfusion = 'lysis') AND (NOT coalesce((arrival_route = 'transfer'), false)))"
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    sql: str
    variable: str = ""  # What to ask for while it is undecided.
    parts: tuple["Rule", ...] = ()
    operator: str = ""  # AND, OR or NOT. A rule without one is a plain test.
    operands: tuple["Rule", ...] = ()

    def walk(self) -> Iterator["Rule"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def plain_tests(self) -> list[str]:
        return [test for each in self.operands for test in each.plain_tests] or [self.sql]

    def lacks(self, undecided: Container[str]) -> list[str]:
        """The variables whose blanks leave it undecided, given the SQL of the rules that are NULL."""
        if self.sql not in undecided:
            return []
        return [self.variable] if self.variable else [v for part in self.parts for v in part.lacks(undecided)]

    def lacks_sql(self, variable: str) -> str:
        """SQL for whether `lacks` would name this variable."""
        if self.variable or not self.parts:
            return f"({self.sql} IS NULL)" if self.variable == variable else "false"
        return f"({self.sql} IS NULL AND ({' OR '.join(part.lacks_sql(variable) for part in self.parts)}))"

    def __and__(self, other: "Rule") -> "Rule":
        return Rule(f"({self.sql} AND {other.sql})", "", (self, other), "AND", (self, other))

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"({self.sql} OR {other.sql})", "", (self, other), "OR", (self, other))

    def __invert__(self) -> "Rule":
        return Rule(f"(NOT {self.sql})", self.variable, self.parts, "NOT", (self,))


ALWAYS = Rule("true")


def _among(codes: tuple[str, ...]) -> str:
    if len(codes) == 1:
        return f"= '{codes[0]}'"
    return "IN (" + ", ".join(f"'{code}'" for code in codes) + ")"


def answer(variable: str, *codes: str) -> Rule:
    """The answer is one of these. A blank leaves it undecided."""
    return Rule(f"({variable} {_among(codes)})", variable)


def stated(variable: str, *codes: str) -> Rule:
    """Somebody recorded one of these answers. A blank is false, as an exception has to be documented."""
    return Rule(f"coalesce({answer(variable, *codes).sql}, false)")


def diagnosis(code: str) -> Rule:
    """A heart attack of no stated type may be of either."""
    return Rule(f"(nullif(diagnosis, 'unspecified') = '{code}')", "heart_attack")


def within(start: str, end: str, minutes: int) -> Rule:
    """At most so many minutes elapsed between two of the admission's times."""
    return Rule(f"({end} - {start} <= {minutes})", parts=(Rule(start, start), Rule(end, end)))


def compared(column: str, test: str, variable: str) -> Rule:
    """A number passes a test such as "<= 360". `variable` is what to ask for while it is blank."""
    return Rule(f"({column} {test})", variable)


def lvef(test: str) -> Rule:
    """The LVEF is under a limit. A result of "<50" or ">30" does not say whether it is under 40."""
    return Rule(
        f"""(CASE left(lvef_comparator, 1) WHEN '<' THEN nullif(lvef {test}, false)
            WHEN '>' THEN nullif(lvef {test}, true) ELSE lvef {test} END)""",
        "lvef",
    )


def measured(variable: str) -> Rule:
    """A result is on record. Its absence counts only once the stay has ended."""
    return Rule(
        f"(CASE WHEN {variable} IS NOT NULL THEN true WHEN discharge_status IS NOT NULL THEN false END)",
        variable,
    )
