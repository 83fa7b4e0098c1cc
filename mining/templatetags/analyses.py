"""Template filters for the pages of analyses."""

from django import template

from mining.analyses.wording import had

register = template.Library()
register.filter(had)
