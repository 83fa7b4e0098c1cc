"""Episode rules straight from their definition. Rows are (patient, time, event)."""

from fractions import Fraction
from itertools import product


def minimal_occurrences(rows, episode, max_gap):
    """Each (patient, start, end)."""
    chains = {(patient, time, time) for patient, time, event in rows if event == episode[0]}
    for wanted in episode[1:]:
        chains = {
            (patient, start, time)
            for patient, start, end in chains
            for other, time, event in rows
            if other == patient and event == wanted and 0 < time - end <= max_gap
        }
    return [
        chain
        for chain in chains
        if not any(o != chain and o[0] == chain[0] and chain[1] <= o[1] and o[2] <= chain[2] for o in chains)
    ]


def curve(rows, episode, max_gap):
    """(support, confidence) at every width from 0 to beyond the widest occurrence."""
    whole, prefix = (
        [end - start for _, start, end in minimal_occurrences(rows, part, max_gap)]
        for part in (episode, episode[:-1])
    )
    points = []
    for width in range(max([0, *whole, *prefix]) + 2):
        support, antecedents = sum(w <= width for w in whole), sum(w <= width for w in prefix)
        points.append((support, Fraction(support, antecedents or 1)))
    return points


def first_local_maximum(points, min_support, min_confidence, decrease):
    for width, (support, confidence) in enumerate(points):
        later = [other for _, other in points[width + 1 :]]
        if (
            support >= min_support
            and confidence >= min_confidence
            and all(other < confidence for count, other in points[:width] if count >= min_support)
            and any(
                fallen <= (1 - decrease) * confidence
                and all(between <= confidence for between in later[:step])
                for step, fallen in enumerate(later)
            )
        ):
            return width, support, confidence
    return None


def episode_rules(rows, min_support, min_confidence, max_gap, decrease, max_size, consequents, must_fall):
    events = sorted({event for _, _, event in rows})
    rules, episodes = {}, [(event,) for event in events]
    while episodes and len(episodes[0]) != max_size:
        longer = [(*episode, event) for episode, event in product(episodes, events)]
        episodes = [episode for episode in longer if minimal_occurrences(rows, episode, max_gap)]
        for episode in episodes:
            points = curve(rows, episode, max_gap) + ([] if must_fall else [(0, 0)])
            best = first_local_maximum(points, min_support, min_confidence, decrease)
            if best and len(episode) > 2 and (consequents is None or episode[-1] in consequents):
                rules[episode] = best
    return rules
