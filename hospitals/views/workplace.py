from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from core.errors import NotFound
from hospitals.workplace import ALL_HOSPITALS, SESSION_KEY, gate_of


@require_POST
def switch_hospital(request: HttpRequest) -> HttpResponse:
    gate = gate_of(request)
    choices: dict[str, int | str] = {str(hospital.pk): hospital.pk for hospital in gate.roles}
    if gate.is_site_admin:
        choices[ALL_HOSPITALS] = ALL_HOSPITALS
    picked = request.POST.get("hospital", "")
    if picked not in choices:
        raise NotFound
    request.session[SESSION_KEY] = choices[picked]
    return redirect("home")
