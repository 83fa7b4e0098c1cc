"""The pages on which a doctor submits records, and a site admin verifies or returns them."""

from collections import Counter
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Max, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_safe

from core.errors import UserError
from core.lists import paginate, search
from core.shortcuts import LARGEST_ID, get_or_not_found
from core.views import form_page, posted, refusal_on
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from hospitals.models import Hospital
from hospitals.workplace import gate_of, hospital_of
from patients.models import Patient, Submission
from patients.records.verification import (
    SUBMITTABLE,
    VerificationStatus,
    review,
    send_back,
    submit,
    verify,
    waiting_submissions,
    with_verification_status,
)


class IdListField(forms.TypedMultipleChoiceField):
    def __init__(self) -> None:
        super().__init__(coerce=int, required=False)

    def valid_value(self, value: str) -> bool:
        return value.isdecimal() and len(value) < 18


class SelectionForm(forms.Form):
    ids = IdListField()
    reason = forms.CharField(required=False)
    # "All of them" stops at the last one that the page knew, so a later submission is not swept along.
    up_to = forms.IntegerField(required=False, min_value=0, max_value=LARGEST_ID)

    def ticked(self) -> list[int]:
        if not self.cleaned_data["ids"]:
            raise UserError("Tick at least one record.")
        return self.cleaned_data["ids"]


def _records(count: int) -> str:
    return f"{count:,} record{pluralize(count)}"


def _practice_of(request: HttpRequest) -> Hospital:
    practices = [hospital for hospital in gate_of(request).workplaces(Use.RECORDS) if hospital.is_practice]
    return practices[0] if practices and "hospital" not in request.GET else hospital_of(request, Use.RECORDS)


@form_page
def submit_page(request: HttpRequest) -> HttpResponse:
    gate, practice = gate_of(request), _practice_of(request)
    patients, form = with_verification_status(gate, practice), SelectionForm(posted(request))
    if form.is_valid():
        with refusal_on(form):
            count = submit(gate, practice, None if "all" in request.POST else form.ticked())
            messages.success(request, f"You have submitted {_records(count)} to the site admin.")
            return redirect(reverse("submitting", query={"hospital": practice.pk}))
    found = search(patients, request.GET.get("q", ""), "record_number", "family_name", "given_name")
    counts = Counter(patients.values_list("standing", flat=True))
    audit(gate, "patients.searched" if request.GET.get("q") else "patients.listed", practice.pk)
    page = {
        "practice": practice,
        "form": form,
        "page": paginate(request, found.order_by("standing", "-pk")),
        "counts": {standing.name.lower(): counts[standing] for standing in VerificationStatus},
        "to_submit": counts[VerificationStatus.NEW] + counts[VerificationStatus.CHANGED],
        "submittable": SUBMITTABLE,
    }
    return render(request, "verification/submitting.html", page)


@require_safe
def patient_panel(request: HttpRequest, patient_id: int) -> HttpResponse:
    gate = gate_of(request)
    hospital = get_or_not_found(Patient.objects.known_to(gate), pk=patient_id).hospital
    patient = (
        with_verification_status(gate, hospital).filter(pk=patient_id).first()
        if hospital.is_practice
        else None
    )
    return render(request, "verification/panel.html", {"patient": patient, "submittable": SUBMITTABLE})


def _decide(request: HttpRequest, gate: Gate, chosen: QuerySet[Submission], form: SelectionForm) -> None:
    if "return" in request.POST:
        messages.success(
            request, f"You have returned {_records(send_back(gate, chosen, form.cleaned_data['reason']))}."
        )
    else:
        messages.success(request, f"You have verified {_records(verify(gate, chosen))}.")


@form_page
def queue_page(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    submissions, form = waiting_submissions(gate), SelectionForm(posted(request))
    practices: Any = submissions.values("patient__hospital", "patient__hospital__name").order_by(
        "patient__hospital__name"
    )
    if "hospital" in request.GET:
        submissions = submissions.filter(patient__hospital=hospital_of(request, Use.MANAGING))
    if form.is_valid():
        with refusal_on(form):
            up_to = form.cleaned_data["up_to"]
            chosen = submissions.filter(pk__lte=up_to) if up_to else submissions.filter(pk__in=form.ticked())
            _decide(request, gate, chosen, form)
            return redirect("verifying")
    page = paginate(request, submissions, 20)
    context = {
        "form": form,
        "page": page,
        "reviews": review(gate, list(page)),
        "practices": practices.annotate(count=Count("pk")),
        **submissions.aggregate(up_to=Max("pk")),
    }
    return render(request, "verification/verifying.html", context)


@form_page
def submission_page(request: HttpRequest, submission_id: int) -> HttpResponse:
    gate = gate_of(request)
    submissions, form = waiting_submissions(gate), SelectionForm(posted(request))
    if form.is_valid():
        with refusal_on(form):
            _decide(request, gate, submissions.filter(pk=submission_id), form)
            return redirect(submissions.filter(pk__gt=submission_id).first() or "verifying")
    if not (submission := submissions.filter(pk=submission_id).first()):
        messages.warning(request, "That record is no longer waiting. It was decided, or submitted anew.")
        return redirect("verifying")
    return render(
        request, "verification/submission.html", {"form": form, "review": review(gate, [submission])[0]}
    )


@require_safe
def queue_panel(request: HttpRequest) -> HttpResponse:
    return render(
        request, "verification/waiting.html", {"count": waiting_submissions(gate_of(request)).count()}
    )
