"""The titles, notes and reasons that results store as codes. The app loads them when it starts."""

from core.phrases import phrase

CUT_SHORT = phrase("cut_short", "Cut short: these are the first {kept:,} of {found:,} patterns.")

# Why no line of a short list is set beside a published score.
NO_SCORE_FITS = phrase(
    "no_score_fits",
    "No line is set beside a published score, as the scores answer other questions: the risk, at one visit, "
    "of a first heart attack in the years ahead, or of death from the present one.",
)
TOO_FEW_SCORED = phrase(
    "too_few_scored",
    "No line is set beside a published score, as none can be worked out for half of these patients.",
)
SCORE_LACKS = phrase(
    "score_lacks",
    "No line is set beside a published score. The nearest, “{score}”, needs what most of these records lack: "
    "{inputs}.",
)

# The labels of items. A variable's name and its cut stay as they were when the patients were counted.
LABELS = {
    key: phrase(key, words)()
    for key, words in {
        "sex=female": "Female",
        "sex=male": "Male",
        "sex=other": "Other sex",
        "heart_attack=yes": "A heart attack",
        "death=yes": "Death",
        "attack_type=none": "No heart attack",
        "attack_type=unspecified": "Heart attack, type not specified",
    }.items()
}
CIRCUMSTANCES = {
    subject: phrase(f"{subject}=", words)
    for subject, words in {
        "year": "In {name}",
        "aged": "Aged {name}",
        "hospital": "At {name}",
        "doctor": "Patient of {name}",
    }.items()
}
AT_THE_TIME = phrase("at_the_time", "{finding} at the time")
ON_THERAPY = phrase("on_therapy", "On {name}")
OFF_THERAPY = phrase("off_therapy", "Not recorded as on {name}")
STALE = phrase("stale", "{name} last measured over {span} ago")
ANY_ABNORMAL = phrase("any_abnormal", "{name}: anything abnormal")
ANY_OF = phrase("any_of", "{name}: any")
BACK_TO_NORMAL = phrase("back_to_normal", "{name} back to normal")
STARTED = phrase("started", "{name} started")
STOPPED = phrase("stopped", "{name} stopped")
NO_LONGER = phrase("no_longer", "{name}: no longer")

# Episodes.
OUTCOMES = {
    "first_heart_attack": phrase("first_heart_attack", "A first heart attack")(),
    "second_heart_attack": phrase("second_heart_attack", "A second heart attack")(),
    "death": LABELS["death=yes"],
}
BEFORE = phrase("before", "What comes before {event}")
BEFORE_ANY = phrase("before_any", "What comes before a heart attack or death")
FROM_VISIT = phrase("from_visit", "followed from their first visit")
FROM_NO_ATTACK = phrase("from_no_attack", "with no heart attack at their first visit")
FROM_FIRST_ATTACK = phrase("from_first_attack", "followed after a first heart attack")
NEVER_FOLLOWED = phrase(
    "never_followed",
    "No record shows {event} during dated follow-up, so nothing can be said of what comes before it.",
)
SELDOM_FOLLOWED = phrase(
    "seldom_followed", "Fewer than {fewest} records show {event} during dated follow-up."
)
NO_FOLLOW_UP = phrase(
    "no_follow_up",
    "These records have no dated follow-up after the first visit, so nothing can be seen to come before an "
    "event. To see what goes with one, run “Findings that go with an event” with a horizon of 0.",
)
NAMED_UNSEEN = phrase(
    "named_unseen", "The episode that you named was not seen, or too seldom to show, before {event}."
)

# Star patterns.
RESULTS_BY = phrase("results_by", "Test results by {grouping}")
COMMON_RESULTS = phrase("common_results", "Common test results and their circumstances")
NO_GROUPS = phrase(
    "no_groups",
    "These patients do not fall into two such groups, so nothing can be compared. Under Adjust, compare by "
    "something else, such as sex or a staging result.",
)
NO_GRADED_RESULT = phrase("no_graded_result", "had no graded result")

# Words.
WORDS_WITH = phrase("words_with", "Words that go with {outcome}")
NO_EARLIER_NOTE = phrase("no_earlier_note", "had no note from before the index")
COMMONEST_TERMS = phrase(
    "commonest_terms", "Cut short: the {kept:,} commonest of {found:,} terms were tested."
)

# Subtrees.
SHARED_PICTURES = phrase("shared_pictures", "Shared pictures of illness")
HELD_OUT_PATIENTS = phrase("held_out_patients", "Held-out patients")
HELD_OUT_TREES = phrase("held_out_trees", "Held-out trees")
TREES_OF = phrase("trees_of", "What the trees of {files} have in common")
LONE_OWL = phrase("lone_owl", "One OWL file is mined as XML. Add another to compare their terms.")
SPLIT_AT = phrase("split_at", "Each part that starts at level {level} below the root is a tree.")

# Utility patterns, rules and sequences.
GOES_WITH = phrase("goes_with", "Findings that go with {outcome}")
RULES_FOR = phrase("rules_for", "Rules for {outcome}")
GO_TOGETHER = phrase("go_together", "Findings that go together")
WHAT_FOLLOWS = phrase("what_follows", "What follows what")
COMMON_SEQUENCES = phrase("common_sequences", "Common sequences of findings")
EACH_STEP_WITHIN = phrase("each_step_within", "{title}, each step within {span}")
TEST_OF = phrase("test_of", "Test of {file}")
SHORTER_HORIZON = phrase(
    "shorter_horizon", "Too few patients were followed for {span}, so this is about {outcome}."
)
FEW_EVENTS = phrase("few_events", "Few patients had the event, so these are the patterns of all patients.")
ALL_HAD_IT = phrase(
    "all_had_it",
    "Every patient here had the event, so there is nobody to compare them with, and a pattern can say only "
    "what is common. Under Adjust, choose another event, such as death at the first heart attack.",
)
WEIGHTIEST = phrase("weightiest", "Cut short: the {kept:,} weightiest of {found:,} patterns were tested.")
CORONARY_DEATHS = phrase(
    "coronary_deaths", "Heart attacks here include coronary deaths outside hospital: the source counts both."
)
UPDATED = phrase("updated", "Updated from an earlier search: {added:,} rows in, {removed:,} out.")
SHARED_OUT = phrase("shared_out", "The search was split for {workers} workers.")
STRONGEST_KEPT = phrase(
    "strongest_kept",
    "Cut short: only the strongest of very many are kept. Raise a threshold to see all that pass it.",
)
ONE_DAY_EACH = phrase(
    "one_day_each", "No patient here has records on two days, so nothing can follow anything."
)
NO_DATED_VISIT = phrase("no_dated_visit", "had no dated visit")
UNTESTABLE = phrase("untestable", "{count:,} of the {loaded:,} rules cannot be tested here. {reason}")
FAIR_TEST = phrase(
    "fair_test", "This is a fair test only if these patients had no part in finding the rules."
)
