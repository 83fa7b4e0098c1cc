"""The audit of care: was it quick, was it complete, and how does the hospital compare?

`indicators` defines each indicator as data, in the terms of `rules`. `engine` judges a snapshot's admissions
by them, for a patient's page, the audit's pages, releases, the API and the command alike:

    with open_audit(scope, Selection.of_period("2025-Q4")) as audit:
        audit.counts["door_to_wire_60"].rate
"""
