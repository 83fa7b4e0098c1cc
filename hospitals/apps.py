"""Connects the app's signal receivers."""

from importlib import import_module

from django.apps import AppConfig


class HospitalsConfig(AppConfig):
    name = "hospitals"

    def ready(self) -> None:
        import_module("hospitals.signals")  # It listens for sign-ins.
