"""The models of hospitals, invitations, tickets and the audit trail."""

from hospitals.models.audit import AuditEvent
from hospitals.models.hospital import Hospital, Membership, Role
from hospitals.models.invitation import Invitation
from hospitals.models.ticket import Application, Document, Message, Ticket

__all__ = [
    "Application",
    "AuditEvent",
    "Document",
    "Hospital",
    "Invitation",
    "Membership",
    "Message",
    "Role",
    "Ticket",
]
