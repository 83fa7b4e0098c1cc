from mining.models.analysis import Analysis
from mining.models.ontology import Ontology, Term, TermLink
from mining.models.upload import Upload

__all__ = ["Analysis", "Ontology", "Term", "TermLink", "Upload"]
