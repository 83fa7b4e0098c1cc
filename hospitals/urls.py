"""The addresses of the pages for hospitals, people, applications and the audit trail."""

from django.urls import path

from hospitals.models import Ticket
from hospitals.views import audit_trail, hospital, people, queue, sign_up, single_sign_on, tickets

urlpatterns = [
    path("accounts/signup/", sign_up.ask_for_link, {"is_sign_up": True}, name="account_signup"),
    path("accounts/password/reset/", sign_up.ask_for_link, name="account_reset_password"),
    path("join/", sign_up.join, name="join"),
    path("join/resume/", sign_up.resume_joining, name="join-resume"),
    path("accounts/2fa/lost/", sign_up.ask_for_reset, name="second-factor-lost"),
    path("sso/", single_sign_on.sign_in, name="sso-sign-in"),
    path("sso/join/", single_sign_on.join, name="sso-join"),
    path("sso/<int:hospital_id>/callback/", single_sign_on.callback, name="sso-callback"),
    path("accounts/sso/", single_sign_on.own_link, name="sso-link"),
    path("details/sso/", single_sign_on.settings_page, name="sso-settings"),
    path("apply/hospital/", tickets.apply, {"kind": Ticket.Kind.HOSPITAL}, name="apply-hospital"),
    path("apply/doctor/", tickets.apply, {"kind": Ticket.Kind.DOCTOR}, name="apply-doctor"),
    path("apply/follow/", tickets.follow, name="follow"),
    path("help/", tickets.help_page, name="help"),
    path("help/<int:ticket_id>/", tickets.own_ticket, name="own-ticket"),
    path("queue/", queue.queue, name="queue"),
    path("queue/<int:ticket_id>/", queue.ticket_page, name="ticket"),
    path("queue/documents/<int:document_id>/", queue.download_document, name="document"),
    path("people/", people.people, name="people"),
    path("people/<int:user_id>/", people.person_page, name="person"),
    path("hospitals/", hospital.directory, name="directory"),
    path("hospitals/new/", hospital.new_hospital, name="hospital-new"),
    path("hospitals/<int:hospital_id>/", hospital.hospital_page, name="hospital"),
    path("hospitals/<int:hospital_id>/suspend/", hospital.suspend, name="hospital-suspend"),
    path("hospitals/<int:hospital_id>/restore/", hospital.suspend, {"undo": True}, name="hospital-restore"),
    path("details/", hospital.details, name="hospital-details"),
    path("staff/", hospital.staff_page, name="staff"),
    path("staff/<int:membership_id>/remove/", hospital.remove_role, name="staff-remove"),
    path("invitations/<int:invitation_id>/resend/", hospital.send_again, name="invitation-resend"),
    path("invitations/<int:invitation_id>/withdraw/", hospital.withdraw, name="invitation-withdraw"),
    path("audit/", audit_trail.audit_trail, name="audit"),
    path("audit/export/", audit_trail.download_trail, name="audit-export"),
    path("audit/patients/<int:patient_id>/", audit_trail.patient_audit, name="patient-audit"),
    path("workplace/", hospital.switch_hospital, name="switch-hospital"),
]
