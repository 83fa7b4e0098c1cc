from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

View = Callable[[HttpRequest], HttpResponse]


def keep_searches_out_of_history(get_response: View) -> View:
    """Sorting and paging links carry the search text. htmx pushes a boosted link unless told not to."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if "HX-Boosted" in request.headers:
            response.headers.setdefault("HX-Push-Url", "false")
        return response

    return middleware
