"""Test results in their circumstances, compared between groups of patients."""
