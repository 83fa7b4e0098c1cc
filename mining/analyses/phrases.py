"""The titles, notes and reasons that results store as codes. The app loads them when it starts."""

from core.phrases import phrase

CUT_SHORT = phrase("cut_short", "Cut short: these are the first {kept:,} of {found:,} patterns.")

# Episodes.
BEFORE = phrase("before", "What comes before {event}")
BEFORE_ANY = phrase("before_any", "What comes before a heart attack or death")
NEVER_FOLLOWED = phrase("never_followed", "No record shows {event} during dated follow-up.")
SELDOM_FOLLOWED = phrase(
    "seldom_followed", "Fewer than {fewest} records show {event} during dated follow-up."
)
NAMED_UNSEEN = phrase(
    "named_unseen", "The episode that you named was not seen, or too seldom to show, before {event}."
)

# Star patterns.
RESULTS_BY = phrase("results_by", "Test results by {grouping}")
COMMON_RESULTS = phrase("common_results", "Common test results and their circumstances")
NO_GROUPS = phrase("no_groups", "These patients do not fall into two such groups, so nothing is compared.")
NO_GRADED_RESULT = phrase("no_graded_result", "had no graded result")

# Subtrees.
TREES_OF = phrase("trees_of", "What the trees of {files} have in common")
LONE_OWL = phrase("lone_owl", "One OWL file is mined as XML. Add another to compare their terms.")
SPLIT_AT = phrase("split_at", "Each part that starts at level {level} below the root is a tree.")
