"""The definition of high-utility mining, by brute force, and random cases to compare the miner on."""

from collections import Counter
from itertools import combinations

from hypothesis import strategies as st

from mining.algorithms.utility.query import STRATEGIES, UtilityQuery


def brute_force(rows, query):
    """The query's itemsets with their utilities, best first."""
    utilities = Counter()
    for row in rows:
        for size in range(1, min(len(row), query.max_size or len(row)) + 1):
            for itemset in combinations(sorted(row), size):
                utilities[itemset] += sum(row[item] for item in itemset)
    allowed = [
        (itemset, utility)
        for itemset, utility in utilities.items()
        if utility >= 1 and set(query.required) <= set(itemset) and not set(query.excluded) & set(itemset)
    ]
    allowed.sort(key=lambda pattern: (-pattern[1], len(pattern[0]), pattern[0]))
    if query.top:
        least = allowed[query.top - 1][1] if query.top <= len(allowed) else 1
    else:
        least = query.min_utility
    return [(itemset, utility) for itemset, utility in allowed if utility >= least]


def listed(result):
    return [(itemset, utility) for itemset, (utility,) in result.patterns]


ITEMS = [0, 1, 2, 3, 5, 8, 70, 900, 2**31 - 1]
items = st.sampled_from(ITEMS)
# Few distinct utilities make ties and equal rows common.
rows = st.dictionaries(items, st.integers(0, 3) | st.integers(0, 40), max_size=len(ITEMS))
databases = st.lists(rows, max_size=14)
thresholds = st.fixed_dictionaries({"min_utility": st.integers(1, 120)}) | st.fixed_dictionaries(
    {"top": st.integers(1, 8) | st.integers(1, 600)}
)


@st.composite
def queries(draw):
    required = draw(st.just(set()) | st.sets(items, max_size=2))
    return UtilityQuery(
        **draw(thresholds),
        max_size=draw(st.none() | st.integers(max(1, len(required)), 5)),
        required=required,
        excluded=draw(st.just(set()) | st.sets(items, max_size=2)) - required,
        strategy=draw(st.sampled_from(STRATEGIES)),
    )
