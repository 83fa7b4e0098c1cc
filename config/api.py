"""The REST API's resources and their addresses."""

from rest_framework.routers import SimpleRouter

from hospitals.api.people import PersonViewSet
from hospitals.api.staff import AuditViewSet, HospitalViewSet, InvitationViewSet, StaffViewSet
from hospitals.api.tickets import ApplicationViewSet, HelpViewSet
from jobs.api import JobViewSet
from mining.analyses.api import AnalysisViewSet, UploadViewSet
from mining.analyses.rules.views import RuleMarkViewSet
from mining.ontology.api import OntologyViewSet, TermLinkViewSet, TermViewSet
from mining.prediction.api import RiskModelViewSet, RiskViewSet, WorkListViewSet
from mining.prediction.file_scoring_views import FileScoringViewSet
from patients.api.admissions import AdmissionViewSet
from patients.api.catalogue import FormLayoutViewSet, OwnVariableViewSet, UnitsViewSet, VariableViewSet
from patients.api.cohorts import CohortViewSet
from patients.api.editing import ID
from patients.api.exchange import DownloadViewSet, ExportViewSet, ImportViewSet, MappingViewSet
from patients.api.feeds import FeedViewSet
from patients.api.hospital_notes import NoteProposalViewSet, NoteSearchViewSet
from patients.api.notes import NoteViewSet
from patients.api.patients import PatientViewSet
from patients.api.quality import QualityViewSet
from patients.api.today import TodayViewSet
from patients.api.verification import SubmissionViewSet
from patients.api.visits import ObservationViewSet, VisitViewSet
from reports.api import (
    AuditReportViewSet,
    ReleaseViewSet,
    ReportFileViewSet,
    ReportViewSet,
    SavedReportViewSet,
)
from reports.audit.api import CareAuditViewSet

router = SimpleRouter()
router.register("hospitals", HospitalViewSet, basename="hospital")
router.register("applications", ApplicationViewSet, basename="application")
router.register("invitations", InvitationViewSet, basename="invitation")
router.register("people", PersonViewSet, basename="person")
router.register("staff", StaffViewSet, basename="staff")
router.register("audit", AuditViewSet, basename="audit")
router.register("help", HelpViewSet, basename="help")
router.register("uploads", UploadViewSet, basename="upload")
router.register("today", TodayViewSet, basename="today")
router.register("patients", PatientViewSet, basename="patient")
router.register(f"patients/(?P<patient_id>{ID})/visits", VisitViewSet, basename="visit")
router.register(f"patients/(?P<patient_id>{ID})/admissions", AdmissionViewSet, basename="admission")
router.register(f"patients/(?P<patient_id>{ID})/observations", ObservationViewSet, basename="observation")
router.register(f"patients/(?P<patient_id>{ID})/notes", NoteViewSet, basename="note")
router.register("notes", NoteSearchViewSet, basename="note-search")
router.register("note-proposals", NoteProposalViewSet, basename="note-proposal")
router.register("variables", VariableViewSet, basename="variable")
router.register("own-variables", OwnVariableViewSet, basename="own-variable")
router.register("forms", FormLayoutViewSet, basename="form-layout")
router.register("units", UnitsViewSet, basename="units")
router.register("quality", QualityViewSet, basename="quality")
router.register("ontology", OntologyViewSet, basename="ontology")
router.register("terms", TermViewSet, basename="term")
router.register("term-links", TermLinkViewSet, basename="term-link")
router.register("submissions", SubmissionViewSet, basename="submission")
router.register("imports", ImportViewSet, basename="import")
router.register("mappings", MappingViewSet, basename="mapping")
router.register("feeds", FeedViewSet, basename="feed")
router.register("exports", ExportViewSet, basename="export")
router.register("downloads", DownloadViewSet, basename="download")
router.register("cohorts", CohortViewSet, basename="cohort")
router.register("analyses", AnalysisViewSet, basename="analysis")
router.register(r"analyses/(?P<analysis_id>[0-9]{1,18})/marks", RuleMarkViewSet, basename="rule-mark")
router.register("models", RiskModelViewSet, basename="risk-model")
router.register("risks", RiskViewSet, basename="risk")
router.register("work-lists", WorkListViewSet, basename="work-list")
router.register("scorings", FileScoringViewSet, basename="scoring")
router.register("reports", ReportViewSet, basename="report")
router.register("care-audit", CareAuditViewSet, basename="care-audit")
router.register("audit-reports", AuditReportViewSet, basename="audit-report")
router.register("releases", ReleaseViewSet, basename="release")
router.register("saved-reports", SavedReportViewSet, basename="saved-report")
router.register("report-files", ReportFileViewSet, basename="report-file")
router.register("jobs", JobViewSet, basename="job")
