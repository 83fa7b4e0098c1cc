"""The subtree analysis of uploaded files."""

from pathlib import PurePath

import numpy as np
from django.template.defaultfilters import pluralize

from core.errors import UserError
from mining.algorithms.confirmation import is_held_out
from mining.algorithms.documents.formats import format_of
from mining.algorithms.subtrees.files import forest_of_uploads
from mining.analyses.blocks import Result
from mining.analyses.study import Study
from mining.analyses.trees.search import FEWEST_TO_SPLIT, search_forest
from mining.models import Upload

FEWEST_RECORDS = 8


def search_documents(study: Study) -> Result:
    study.run.progress(0.2, "Reading the files")
    files, test_files = (
        list(map(Upload.objects.named_content, study.settings[field]))
        for field in ("documents", "test_documents")
    )
    formats = {format_of(PurePath(name)) for name, _ in files}
    # One hierarchy repeats nothing, but the markup of its records does.
    is_lone = len(files + test_files) == 1 and formats <= {"xml", "owl"}
    if is_lone and formats == {"owl"}:
        study.notes.append("One OWL file is mined as XML. Add another to compare their terms.")
    forest, others = (forest_of_uploads(each, "xml" if is_lone else None) for each in (files, test_files))
    level = study.settings["split_level"]
    if level is None and "zaki" not in formats:
        # Whole lists of records share more combinations than any search could list.
        level = forest.level_of_records(FEWEST_RECORDS) or int(is_lone)
        if level:
            study.notes.append(f"Each part that starts {level} level{pluralize(level)} down is a tree.")
    if level:
        forest, others = forest.split(level), others.split(level)
    if not len(forest):
        raise UserError(f"The files hold no tree that starts {level or 0} levels down.")
    if len(forest) == 1 and not test_files:
        raise UserError("There is only one tree, and nothing to compare it with. Add a second file.")
    if not test_files and len(forest) >= FEWEST_TO_SPLIT:
        held_out = is_held_out(np.arange(len(forest)))
        forest, others = forest.take(~held_out), forest.take(held_out)
    patterns, summary = search_forest(study, forest, others, len(files), of_patients=False)
    summary["tested_on"] = _listed(test_files) if test_files else "Held-out trees"
    return Result(None, [patterns], f"What the trees of {_listed(files)} have in common", summary)


def _listed(files: list[tuple[str, bytes]]) -> str:
    names = [name for name, _ in files]
    return " and ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} more files"
