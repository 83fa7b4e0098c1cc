"""Today, the home page of doctors and nurses, and each of its lists in full."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from core.errors import NotFound
from core.lists import paginate
from hospitals.gate import Use
from hospitals.workplace import gate_of, hospital_of
from patients.records.dates import date_of
from patients.search.today import TITLES, Kind, Today

MOST_IN_HOSPITAL, MOST_OF_OTHERS = 30, 5


@require_safe
def today(request: HttpRequest) -> HttpResponse:
    lists = Today(gate_of(request), hospital_of(request, Use.RECORDS))
    most = {kind: slice(MOST_IN_HOSPITAL if kind == Kind.IN_HOSPITAL else MOST_OF_OTHERS) for kind in TITLES}
    cards = [card for card in lists.cards(most) if card.lines]
    return render(
        request, "patients/today.html", {"lists": lists, "date": date_of(lists.day), "cards": cards}
    )


@require_safe
def whole_list(request: HttpRequest, kind: str) -> HttpResponse:
    lists = Today(gate_of(request), hospital_of(request, Use.RECORDS))
    if kind not in TITLES:
        raise NotFound
    page = paginate(request, lists.reminders(kind))
    (card,) = lists.cards({kind: slice(max(page.start_index() - 1, 0), page.end_index())})
    return render(request, "patients/today_list.html", {"lists": lists, "card": card, "page": page})
