from hospitals.models.audit import AuditEvent
from hospitals.models.hospital import Hospital, Membership, Role

__all__ = ["AuditEvent", "Hospital", "Membership", "Role"]
