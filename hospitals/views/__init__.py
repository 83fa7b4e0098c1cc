"""The pages for hospitals, people, applications and the audit trail."""
