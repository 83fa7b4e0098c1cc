from mining.models.ontology import Ontology, Term, TermLink
from mining.models.upload import Upload

__all__ = ["Ontology", "Term", "TermLink", "Upload"]
