"""Runs medspaCy's default pipeline for the suite `notes`. Arguments: the work, and the result."""

import json
import sys
import time
from pathlib import Path

import medspacy
from loguru import logger
from medspacy.ner import TargetRule

logger.remove()  # Its sentence splitter logs every token, which would slow it down.
work = json.loads(Path(sys.argv[1]).read_text())
nlp = medspacy.load()
nlp.get_pipe("medspacy_target_matcher").add(
    [TargetRule(name.replace("_", " "), name) for name in work["names"]]
)
nlp("Loads the pipeline.")
started = time.process_time()
for text in work["texts"]:
    nlp(text)
seconds = time.process_time() - started

statuses = []
for row in work["sentences"]:
    document = nlp(row["sentence"], disable=["medspacy_target_matcher", "medspacy_context"])
    start = row["sentence"].find(row["condition"])
    span = document.char_span(start, start + len(row["condition"]), "CONDITION", alignment_mode="expand")
    document.ents = [span] if span else []
    marks = [each._ for each in nlp.get_pipe("medspacy_context")(document).ents]
    is_negated, is_history = any(each.is_negated for each in marks), any(each.is_historical for each in marks)
    statuses.append("absent" if is_negated else "history" if is_history else "")
Path(sys.argv[2]).write_text(json.dumps({"seconds": seconds, "statuses": statuses}))
