"""The tables of the disease ontology, its terms, and their links to the catalogue."""

from django.db import models
from django.urls import reverse
from django.utils import timezone


class Ontology(models.Model):
    """The disease ontology. There is at most one: loading another replaces it."""

    title = models.TextField()
    version = models.TextField(blank=True)
    file_name = models.TextField()
    term_count = models.PositiveIntegerField()
    obsolete_count = models.PositiveIntegerField()
    several_parents_count = models.PositiveIntegerField()
    loaded_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.title} {self.version}".strip()


class Term(models.Model):
    """Terms name each other by code. `parent` is the one above it in the tree, and blank at the top."""

    code = models.TextField(unique=True)
    name = models.TextField()
    definition = models.TextField(blank=True)
    synonyms = models.JSONField(default=list)
    icd10 = models.JSONField(default=list)
    parent = models.TextField(blank=True, db_index=True)
    other_parents = models.JSONField(default=list)
    depth = models.PositiveSmallIntegerField()
    descendants = models.PositiveIntegerField()
    search_text = models.TextField()

    class Meta:
        ordering = ["name", "code"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("ontology", query={"term": self.code})

    def lineage(self) -> list["Term"]:
        """From the top of the tree down to this term."""
        terms = [self]
        while terms[-1].parent:
            terms.append(Term.objects.get(code=terms[-1].parent))
        return terms[::-1]


class TermLink(models.Model):
    """A site admin's own choice of term for a variable, in place of the match by ICD code. Blank is none."""

    variable = models.SlugField(max_length=60, primary_key=True)
    term = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.variable}: {self.term}"
