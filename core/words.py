"""Puts names into sentences."""

from collections.abc import Sequence

EPONYMS = {"Killip", "Dressler", "Mobitz"}


def mid_sentence(name: str) -> str:
    """Lowers the first letter, but not that of an eponym, or of an abbreviation such as LDL or HbA1c."""
    word = name.partition(" ")[0]
    return name[:1].lower() + name[1:] if word[1:] == word[1:].lower() and word not in EPONYMS else name


def capitalised(text: str) -> str:
    """Raises the first letter, but not that of an abbreviation such as eGFR."""
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def listed(names: Sequence[str]) -> str:
    """Such as "age, sex and smoking"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
