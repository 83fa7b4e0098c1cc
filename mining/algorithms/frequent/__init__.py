"""The miners that count support: itemsets, association rules, sequences and star schemas."""
