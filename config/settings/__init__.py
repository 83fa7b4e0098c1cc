"""Django's settings, gathered from the modules beside this one."""

from config.settings.application import *  # noqa: F403
from config.settings.security import *  # noqa: F403
from config.settings.services import *  # noqa: F403
