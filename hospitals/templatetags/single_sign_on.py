"""Lets the sign-in and account pages offer single sign-on only where a hospital has set it up."""

from django import template

from accounts.models import User
from hospitals.models import IdentityProvider

register = template.Library()


@register.simple_tag
def offers_single_sign_on(user: User | None = None) -> bool:
    providers = IdentityProvider.objects.all()
    return (providers.filter(hospital__memberships__user=user) if user else providers).exists()
