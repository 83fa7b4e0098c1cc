"""The first local maximum of a rule's confidence over the width of its window."""

import numpy as np

from mining.algorithms.compiled import inlined, product_at_least, step

DIGIT_BITS = 6
DIGITS = 1 << DIGIT_BITS
NO_WINDOW = -1


@step
def sort_widths(widths: np.ndarray, count: int, spare: np.ndarray, places: np.ndarray) -> None:
    """A radix sort of `widths[:count]`, which keeps the search linear in the number of events."""
    widest = shift = 0
    for number in range(count):
        widest = max(widest, widths[number])
    while shift < 64 and widest >> shift:
        for digit in range(DIGITS + 1):
            places[digit] = 0
        for number in range(count):
            spare[number] = widths[number]
            places[(widths[number] >> shift & DIGITS - 1) + 1] += 1
        for digit in range(DIGITS):
            places[digit + 1] += places[digit]
        for number in range(count):
            digit = spare[number] >> shift & DIGITS - 1
            widths[places[digit]] = spare[number]
            places[digit] += 1
        shift += DIGIT_BITS


@inlined
def first_local_maximum(
    whole: np.ndarray,
    wholes: int,
    prefix: np.ndarray,
    prefixes: int,
    min_support: int,
    min_confidence: tuple[int, int],
    fallen_share: tuple[int, int],
) -> tuple[int, int, int]:
    """The window, and the occurrences of the episode and of its prefix within it; or NO_WINDOW.

    `whole[:wholes]` and `prefix[:prefixes]` are sorted widths. Confidence changes only at those. A fall
    counts once it leaves at most `fallen_share` of the best confidence. Ratios are (numerator, denominator).
    """
    best_width, best_support, best_antecedents = NO_WINDOW, 0, 1
    support = antecedents = 0
    while antecedents < prefixes:
        width = min(prefix[antecedents], whole[support]) if support < wholes else prefix[antecedents]
        while support < wholes and whole[support] == width:
            support += 1
        while antecedents < prefixes and prefix[antecedents] == width:
            antecedents += 1
        if support < min_support:
            continue
        now, best = support * best_antecedents, best_support * antecedents
        if now > best:
            best_width, best_support, best_antecedents = width, support, antecedents
        elif product_at_least(best, fallen_share[0], now, fallen_share[1]) and product_at_least(
            best_support, min_confidence[1], best_antecedents, min_confidence[0]
        ):
            return best_width, best_support, best_antecedents
    return NO_WINDOW, 0, 0
