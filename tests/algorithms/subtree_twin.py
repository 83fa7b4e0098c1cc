"""Frequent subtrees by trying every set of nodes. A tree is a list of (depth, label) in pre-order."""

from collections import Counter, defaultdict
from itertools import combinations

UP = (float("inf"),)


def parents_of(tree):
    return [
        max((earlier for earlier in range(node) if tree[earlier][0] < depth), default=None)
        for node, (depth, _) in enumerate(tree)
    ]


def pattern_of(tree, nodes, unordered=False, max_embedding=None, distance=False, depths=None):
    """The tokens of the pattern that these nodes form, or None if they are not an occurrence."""
    parents, depths = parents_of(tree), depths or [depth for depth, _ in tree]
    children = defaultdict(list)
    for node in nodes[1:]:
        ancestor = parents[node]
        while ancestor is not None and ancestor not in nodes:
            ancestor = parents[ancestor]
        if ancestor is None or (max_embedding and tree[node][0] - tree[ancestor][0] > max_embedding):
            return None
        children[ancestor].append(node)

    def code(node):
        below = [code(child) for child in children[node]]
        own = (tree[node][1], depths[node] - depths[nodes[0]]) if distance else (tree[node][1],)
        return [own, *(token for child in (sorted(below) if unordered else below) for token in child), UP]

    return tuple(code(nodes[0]))


def text_of(pattern):
    text = " ".join("-1" if token == UP else ":".join(map(str, token)) for token in pattern)
    while text.endswith(" -1"):
        text = text.removesuffix(" -1")
    return text


def supports(trees, support="transaction", min_occurrences=1, max_size=None, **matching):
    totals = Counter()
    for tree in trees:
        occurrences = Counter(
            pattern_of(tree, nodes, **matching)
            for size in range(1, min(max_size or len(tree), len(tree)) + 1)
            for nodes in combinations(range(len(tree)), size)
        )
        occurrences.pop(None, None)
        for pattern, count in occurrences.items():
            totals[pattern] += count if support == "occurrence" else count >= min_occurrences
    return totals


def parts_of(pattern, unordered=False, max_embedding=None, distance=False):
    """The patterns with one node fewer that every occurrence of this one holds."""
    tree, distances, level = [], [], 0
    for token in pattern:
        if token != UP:
            tree.append((level, token[0]))
            distances.append(token[-1])
        level += -1 if token == UP else 1
    # Under a limit on embedding, leaving out an inner node could stretch a link beyond it.
    for nodes in combinations(range(len(tree)), len(tree) - 1):
        if nodes:
            yield pattern_of(tree, nodes, unordered, max_embedding and 1, distance, distances)


def frequent_subtrees(trees, min_support, closed=False, **options):
    frequent = {
        pattern: count for pattern, count in supports(trees, **options).items() if count >= min_support
    }
    matching = {key: options[key] for key in ("unordered", "max_embedding", "distance") if key in options}
    absorbed = {
        part
        for pattern, count in (frequent.items() if closed else ())
        for part in parts_of(pattern, **matching)
        if frequent.get(part) == count
    }
    return {text_of(pattern): count for pattern, count in frequent.items() if pattern not in absorbed}
