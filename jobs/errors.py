"""The two expected ways for work to end early. Free of Django, so that the miners raise them too."""


class UserError(Exception):
    """A refusal worded for the person who asked: it names the cause and what to do next.

    Pages, the API, commands and jobs all show the message as it is. It is never logged.
    """


class Cancelled(Exception):
    """Somebody stopped the work."""
