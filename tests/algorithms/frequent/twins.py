"""Slow miners that are plainly right. Each one spells out its definition."""

from collections import defaultdict
from fractions import Fraction
from itertools import combinations


def subsets(items):
    ordered = sorted(set(items))
    return [subset for size in range(1, len(ordered) + 1) for subset in combinations(ordered, size)]


def itemsets(transactions, min_support, kind="all", max_size=None, owners=None):
    """{items: support}. With `owners`, the transactions of one owner count once."""
    holders = defaultdict(set)
    for number, transaction in enumerate(transactions):
        for subset in subsets(transaction):
            holders[subset].add(number if owners is None else owners[number])
    frequent = {items: len(found) for items, found in holders.items() if len(found) >= min_support}
    return {items: support for items, support in condensed(frequent, kind).items() if fits(items, max_size)}


def fits(items, max_size):
    return max_size is None or len(items) <= max_size


def condensed(frequent, kind):
    def is_absorbed(items):
        larger = [support for other, support in frequent.items() if set(items) < set(other)]
        return {"all": False, "closed": frequent[items] in larger, "maximal": bool(larger)}[kind]

    return {items: support for items, support in frequent.items() if not is_absorbed(items)}


def ancestors(item, pairs):
    parents = {parent for child, parent in pairs if child == item}
    return parents.union(*(ancestors(parent, pairs) for parent in parents))


def rules(
    transactions,
    min_support,
    min_confidence,
    min_lift=0,
    pairs=(),
    kind="all",
    max_size=None,
    consequent=None,
):
    """{(left, right): (support, support of left, support of right)}"""
    extended = [set(items).union(*(ancestors(item, pairs) for item in items)) for items in transactions]
    frequent = {
        items: support
        for items, support in itemsets(extended, min_support, max_size=max_size).items()
        if not any(ancestors(item, pairs) & set(items) for item in items)
    }
    found = {}
    for items, support in condensed(frequent, kind).items():
        for right in subsets(items):
            left = tuple(item for item in items if item not in right)
            if not left or (consequent and set(right) != set(consequent)):
                continue
            confidence = Fraction(support, frequent[left])
            if confidence >= min_confidence and confidence * len(transactions) / frequent[right] >= min_lift:
                found[left, right] = (support, frequent[left], frequent[right])
    return found


def patterns_in(visits, times, max_gap, max_size):
    """Every pattern that one sequence contains."""
    ending_at = []
    for visit, time in zip(visits, times, strict=True):
        prefixes = {()}.union(
            *(
                patterns
                for patterns, earlier in zip(ending_at, times, strict=False)
                if max_gap is None or time - earlier <= max_gap
            )
        )
        grown = {(*prefix, last) for prefix in prefixes for last in subsets(visit)}
        ending_at.append({pattern for pattern in grown if fits(sum(pattern, ()), max_size)})
    return set().union(*ending_at)


def sequential_patterns(sequences, min_support, max_size=None, times=None, max_gap=None, pairs=()):
    """{pattern: support}, a pattern being a tuple of itemsets."""
    supports = defaultdict(int)
    for number, visits in enumerate(sequences):
        extended = [set(visit).union(*(ancestors(item, pairs) for item in visit)) for visit in visits]
        for pattern in patterns_in(
            extended, times[number] if times else range(len(visits)), max_gap, max_size
        ):
            supports[pattern] += 1
    return {
        pattern: support
        for pattern, support in supports.items()
        if support >= min_support
        and not any(ancestors(item, pairs) & set(visit) for visit in pattern for item in visit)
    }


def sequential_rules(patterns, min_confidence):
    """{pattern: (support, support of its prefix)}"""
    return {
        pattern: (support, patterns[pattern[:-1]])
        for pattern, support in patterns.items()
        if len(pattern) > 1 and Fraction(support, patterns[pattern[:-1]]) >= min_confidence
    }


def join(facts, dimensions):
    """Each fact's cells together with those of its dimension rows. Tables are lists of dicts."""
    joined = []
    for fact in facts:
        row = dict(fact)
        for key, table in dimensions.items():
            for dimension_row in table:
                if dimension_row[key] == fact[key]:
                    row |= dimension_row
        joined.append(row)
    return joined


def star_patterns(rows, hidden_columns, threshold, count_by=None, max_size=None):
    """Mine joined rows. `threshold` turns the number of rows, or of distinct keys, into a count."""
    transactions = [
        [f"{column}={value}" for column, value in row.items() if value and column not in hidden_columns]
        for row in rows
    ]
    owners = [row[count_by] for row in rows] if count_by else range(len(rows))
    return itemsets(transactions, threshold(len(set(owners))), max_size=max_size, owners=owners)


def discriminating(rows, keys, threshold, group, baseline, count_by=None, max_size=None):
    """{(items, group): support}"""
    frequent = {
        value: star_patterns(
            [row for row in rows if row.get(group) == value], {*keys, group}, threshold, count_by, max_size
        )
        for value in {row[group] for row in rows if row.get(group)}
    }
    elsewhere = set().union(*(found for value, found in frequent.items() if value != baseline))
    return {
        (items, value): support
        for value, found in frequent.items()
        for items, support in found.items()
        if (items in frequent[baseline]) != (items in elsewhere)
    }
