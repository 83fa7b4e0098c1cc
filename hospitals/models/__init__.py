"""The models of hospitals, invitations, tickets, single sign-on and the audit trail."""

from hospitals.models.audit import AuditEvent
from hospitals.models.hospital import Hospital, Membership, Role
from hospitals.models.invitation import Invitation
from hospitals.models.single_sign_on import IdentityProvider, LinkedIdentity
from hospitals.models.ticket import Application, Document, Message, Ticket

__all__ = [
    "Application",
    "AuditEvent",
    "Document",
    "Hospital",
    "IdentityProvider",
    "Invitation",
    "LinkedIdentity",
    "Membership",
    "Message",
    "Role",
    "Ticket",
]
