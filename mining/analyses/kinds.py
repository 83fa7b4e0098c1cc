"""Every kind of analysis. To add one, list it here."""

from mining.analyses.baseline.definition import BASELINE
from mining.analyses.classes.definition import CLASSES
from mining.analyses.episodes.definition import EPISODES
from mining.analyses.kind import Kind
from mining.analyses.model_test import VALIDATION
from mining.analyses.rules.definition import RETEST, RULES, SEQUENCES
from mining.analyses.series.definition import SERIES
from mining.analyses.star.definition import STAR
from mining.analyses.survival.definition import SURVIVAL
from mining.analyses.trees.definition import DOCUMENTS, TREES
from mining.analyses.utility.definition import UTILITY
from mining.analyses.words.definition import WORDS

KINDS: dict[str, Kind] = {
    kind.key: kind
    for kind in [
        UTILITY,
        RULES,
        SEQUENCES,
        STAR,
        RETEST,
        EPISODES,
        TREES,
        DOCUMENTS,
        WORDS,
        BASELINE,
        SURVIVAL,
        CLASSES,
        SERIES,
        VALIDATION,
    ]
}
