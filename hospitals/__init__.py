"""Hospitals, roles, applications, the access gate and the audit trail."""
