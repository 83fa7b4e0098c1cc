"""Connects the app's signal receivers."""

from importlib import import_module

from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "accounts"

    def ready(self) -> None:
        import_module("accounts.sessions")  # It listens for sign-ins.
