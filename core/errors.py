"""The product's own errors. Services raise these, and pages, the API, commands and jobs each show them."""


class UserError(Exception):
    """A refusal worded for the person who asked: it names the cause and what to do next.

    Pages, the API, commands and jobs all show the message as it is. It is never logged.
    """


class NotFound(Exception):
    """Something does not exist, or the access gate refuses it. Pages and the API answer 404 to both."""


class Cancelled(Exception):
    """Somebody stopped the work."""
