"""Readers of documents that hold hierarchies: XML, and ontologies in OBO or OWL."""
