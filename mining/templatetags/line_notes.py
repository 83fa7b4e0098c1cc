"""The template filter that words the notes under a line of a short list."""

from django import template

from mining.analyses.line_notes import line_notes

register = template.Library()
register.filter(line_notes)
