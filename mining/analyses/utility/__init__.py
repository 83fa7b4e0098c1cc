"""Combinations of findings that go with an event, by high-utility itemset mining."""
