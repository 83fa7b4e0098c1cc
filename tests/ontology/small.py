from django.core.files.base import ContentFile

from mining.ontology.terms import load_ontology

TERMS = [
    ("X:1", "disease", "", []),
    ("X:2", "heart disease", "", ["X:1"]),
    ("X:3", "myocardial infarction", "I21", ["X:1", "X:2"]),
    ("X:4", "pump failure", "I50.9", ["X:2"]),
    ("X:5", "<b>sugar</b> disease", "E11", ["X:1"]),
    ("X:6", "diabetes mellitus", "E11", ["X:5"]),
]
OBO = "".join(
    f"[Term]\nid: {code}\nname: {name}\n"
    + f"xref: ICD10CM:{icd}\n" * bool(icd)
    + "".join(f"is_a: {parent}\n" for parent in parents)
    for code, name, icd, parents in TERMS
)


def load_small_ontology(gate, text=OBO):
    return load_ontology(gate, ContentFile(text.encode(), "small.obo"), here=True)
