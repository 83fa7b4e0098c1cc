from accounts.models.letter import Letter
from accounts.models.links import PasswordLink, SingleUseLink
from accounts.models.token import ApiToken
from accounts.models.user import User

__all__ = ["ApiToken", "Letter", "PasswordLink", "SingleUseLink", "User"]
