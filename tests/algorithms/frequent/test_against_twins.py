"""Each miner equals its brute-force twin."""

import random
from fractions import Fraction
from itertools import accumulate

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mining.algorithms.control import Control, Shard
from mining.algorithms.frequent import visit_masks
from mining.algorithms.frequent.baskets import Baskets
from mining.algorithms.frequent.itemsets import mine_itemsets
from mining.algorithms.frequent.matching import Matcher
from mining.algorithms.frequent.rules import mine_rules
from mining.algorithms.frequent.sequences import Sequences, mine_sequences
from mining.algorithms.frequent.star import Star, discriminate, mine_star
from mining.algorithms.frequent.taxonomy import Taxonomy
from mining.algorithms.patterns import Collector
from mining.algorithms.tables import Table
from mining.algorithms.thresholds import Support
from tests.algorithms.frequent import twins

ITEMS = [0, 1, 2, 9, 10, 77, 2**31 - 1]
KINDS = ["all", "closed", "maximal"]
items = st.sampled_from(ITEMS)
transactions = st.lists(st.lists(items, max_size=8), max_size=12)
supports = st.integers(1, 3)
sizes = st.none() | st.integers(1, 4)
shares = st.fractions(0, 1, max_denominator=5)
taxonomies = st.lists(st.tuples(items, items).filter(lambda pair: pair[0] < pair[1]), max_size=4)
sequences = st.lists(st.lists(st.lists(st.sampled_from(ITEMS[:4]), max_size=3), max_size=4), max_size=6)


def unique(pairs):
    pairs = list(pairs)
    assert len(dict(pairs)) == len(pairs), "a pattern was reported twice"
    return dict(pairs)


def mined(miner, *arguments, measures, shards=1, **options):
    found = Collector(measures)
    counts = [miner(*arguments, found, Control(2, shard=Shard(n, shards)), **options) for n in range(shards)]
    assert sum(counts) == len(found.patterns())
    return found.patterns()


def itemsets(rows, support, **options):
    baskets = Baskets.of(rows)
    found = mined(mine_itemsets, baskets, support, measures=2, **options)
    return unique((tuple(baskets.items[list(tokens)].tolist()), figures[0]) for tokens, figures in found)


def rules(rows, support, confidence, pairs=(), **options):
    taxonomy = Taxonomy.of(pairs)
    baskets = taxonomy.extend(Baskets.of(rows))
    relatives, names = taxonomy.relatives(baskets.items), baskets.items.tolist()
    found = []
    for tokens, figures in mined(
        mine_rules, baskets, support, confidence, measures=5, relatives=relatives, **options
    ):
        both, confident, lift, left_support, right_support = figures
        assert confident == round(Fraction(10**6 * both, left_support))
        assert lift == round(Fraction(10**6 * both * len(rows), left_support * right_support))
        arrow = tokens.index(len(names))
        sides = tuple(tuple(names[token] for token in side) for side in (tokens[:arrow], tokens[arrow + 1 :]))
        found.append((sides, (both, left_support, right_support)))
    return unique(found)


def sequential(rows, support, times=None, pairs=(), **options):
    taxonomy = Taxonomy.of(pairs)
    histories = Sequences.of(rows, times).extended(taxonomy)
    names, relatives = histories.visits.items.tolist(), taxonomy.relatives(histories.visits.items)
    are_rules = "min_confidence" in options
    found = []
    for tokens, figures in mined(
        mine_sequences, histories, support, measures=3 if are_rules else 1, relatives=relatives, **options
    ):
        text = " ".join(str([*names, ">", ";"][token]) for token in tokens)
        visits = text.split(";")[:-1]
        assert ["> " in visit for visit in visits] == [False] * (len(visits) - 1) + [are_rules]
        pattern = tuple(tuple(map(int, visit.replace(">", "").split())) for visit in visits)
        found.append((pattern, (figures[0], figures[2]) if are_rules else figures[0]))
    return unique(found)


@pytest.mark.parametrize("kind", KINDS)
@given(transactions, supports, sizes, st.integers(1, 2))
def test_itemsets(kind, rows, support, max_size, shards):
    found = itemsets(rows, support, kind=kind, max_size=max_size, shards=shards)
    assert found == twins.itemsets(rows, support, kind, max_size)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("item_count", "length", "support"), [(9, 7, 12), (60, 5, 3), (700, 2, 1)])
def test_itemsets_over_many_words_of_dense_and_sparse_rows(kind, item_count, length, support):
    chance = random.Random(item_count)
    weights = [1 / (rank + 1) ** 0.5 for rank in range(item_count)]
    rows = [[*chance.choices(range(1, item_count + 1), weights, k=length), 0] for _ in range(400)]
    assert itemsets(rows, support, kind=kind) == twins.itemsets(rows, support, kind)


@pytest.mark.parametrize("kind", KINDS)
@given(
    transactions,
    supports,
    shares,
    st.fractions(0, 2, max_denominator=4),
    taxonomies,
    sizes,
    st.integers(1, 2),
)
def test_rules(kind, rows, support, confidence, lift, pairs, max_size, shards):
    options = {"min_lift": lift, "pairs": pairs, "kind": kind, "max_size": max_size}
    found = rules(rows, support, confidence, shards=shards, **options)
    assert found == twins.rules(rows, support, confidence, **options)


@pytest.mark.parametrize("kind", KINDS)
@given(transactions, supports, shares, taxonomies, sizes, st.sets(items, min_size=1, max_size=2))
def test_rules_with_a_fixed_consequent(kind, rows, support, confidence, pairs, max_size, consequent):
    pairs = [] if any(twins.ancestors(item, pairs) & consequent for item in consequent) else pairs
    rows = [*rows, list(consequent)]
    options = {"pairs": pairs, "kind": kind, "max_size": max_size, "consequent": consequent}
    assert rules(rows, support, confidence, **options) == twins.rules(rows, support, confidence, **options)


def test_a_fixed_consequent_over_many_rows():
    chance = random.Random(1)
    rows = [chance.choices(range(25), range(1, 26), k=4) for _ in range(600)]
    assert rules(rows, 2, "0.1", consequent=[20]) == twins.rules(rows, 2, Fraction(1, 10), consequent=[20])


@given(sequences, supports, sizes, st.integers(1, 2))
def test_sequential_patterns(rows, support, max_size, shards):
    found = sequential(rows, support, max_size=max_size, shards=shards)
    assert found == twins.sequential_patterns(rows, support, max_size)


@given(sequences, supports, st.integers(1, 4), taxonomies, st.randoms(use_true_random=True))
def test_sequential_patterns_with_a_gap_and_a_hierarchy(rows, support, max_gap, pairs, chance):
    times = [list(accumulate((chance.randint(1, 3) for _ in visits), initial=-5))[1:] for visits in rows]
    options = {"times": times, "max_gap": max_gap, "pairs": pairs, "max_size": 4}
    assert sequential(rows, support, **options) == twins.sequential_patterns(rows, support, **options)


@pytest.mark.parametrize("max_gap", [None, 1, 2])
def test_sequential_patterns_of_longer_histories(max_gap):
    chance = random.Random(2)
    rows = [[chance.sample(range(5), chance.randint(1, 2)) for _ in range(6)] for _ in range(25)]
    assert sequential(rows, 3, max_gap=max_gap) == twins.sequential_patterns(rows, 3, max_gap=max_gap)


@pytest.mark.parametrize("masks_per_entry", [0, 1000])
@pytest.mark.parametrize(("item_count", "visit_count"), [(3, 31), (11, 32), (11, 100), (60, 6)])
def test_masks_and_entries_find_the_same_sequences(monkeypatch, masks_per_entry, item_count, visit_count):
    monkeypatch.setattr(visit_masks, "MASKS_PER_ENTRY", masks_per_entry)
    chance = random.Random(item_count + visit_count)
    rows = [[[] for _ in range(chance.choice([5, visit_count]))] for _ in range(30)]
    for visits in rows:
        for visit in [visits[-1], *chance.sample(visits[:-1], 4)]:
            visit += chance.sample(range(item_count), chance.randint(1, 3))
    assert sequential(rows, 2, max_size=4) == twins.sequential_patterns(rows, 2, 4)


@given(sequences, supports, shares, st.none() | st.integers(1, 2))
def test_sequential_rules(rows, support, confidence, max_gap):
    patterns = twins.sequential_patterns(rows, support, max_gap=max_gap)
    found = sequential(rows, support, min_confidence=confidence, max_gap=max_gap)
    assert found == twins.sequential_rules(patterns, confidence)


@given(sequences, st.none() | st.integers(1, 3))
def test_the_matcher_counts_as_the_miner_does(rows, max_gap):
    visits = [visit for visits in rows for visit in visits]
    histories = Sequences.of(rows)
    matcher = Matcher(
        lambda item: [row for row, visit in enumerate(visits) if item in visit],
        histories.owners,
        histories.elapsed(),
        max_gap,
    )
    expected = twins.sequential_patterns(rows, 1, max_size=3, max_gap=max_gap)
    for pattern in twins.sequential_patterns(rows, 1, max_size=3):
        assert len(matcher.holders(*pattern)) == expected.get(pattern, 0)


def random_star(chance, fact_count, patient_count):
    def cells(*names):
        return {name: chance.choice(["", "a", "a", "B", "é"]) for name in names}

    dimensions = {
        "patient": [{"patient": f"p{number}", **cells("sex", "kind")} for number in range(patient_count)],
        "test": [{"test": f"t{number}", **cells("panel")} for number in range(3)],
    }
    dimensions["patient"][0]["kind"] = "a"
    facts = [
        {
            "patient": f"p{chance.randrange(patient_count) * bool(number)}",
            "test": chance.choice(["", "t0", "t1"]),
        }
        | cells("grade", "grade2")
        for number in range(fact_count)
    ]
    tables = {key: Table.of(key, pd.DataFrame(rows)) for key, rows in dimensions.items()}
    return Table.of("facts", pd.DataFrame(facts)), tables, twins.join(facts, dimensions)


stars = st.builds(
    random_star, st.randoms(use_true_random=True), st.sampled_from([1, 9, 400]), st.sampled_from([1, 3, 40])
)
star_supports = st.sampled_from(["1", "2", "7%", "50%"]).map(Support.parse)
counting = st.sampled_from([None, "patient"])


def spelled(star, patterns):
    return unique((tuple(star.words[token] for token in tokens), figures[0]) for tokens, figures in patterns)


@given(stars, star_supports, counting, sizes)
def test_star_mining_equals_mining_the_join(schema, support, count_by, max_size):
    facts, dimensions, joined = schema
    star = Star.of(facts, dimensions, count_by=count_by)
    found = spelled(star, mined(mine_star, star, support, measures=2, max_size=max_size))
    assert found == twins.star_patterns(joined, dimensions, support.count, count_by, max_size)


@given(stars, star_supports, counting, st.integers(1, 2))
def test_discriminating_patterns(schema, support, count_by, shards):
    facts, dimensions, joined = schema
    star = Star.of(facts, dimensions, count_by=count_by, group="kind")
    found = unique(
        ((words, group), count)
        for number in range(shards)
        for group, patterns in discriminate(
            star.split(), "a", support, Control(shard=Shard(number, shards))
        ).items()
        for words, count in spelled(star, patterns).items()
    )
    assert found == twins.discriminating(joined, dimensions, support.count, "kind", "a", count_by)
