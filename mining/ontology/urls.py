"""The addresses of the ontology's pages."""

from django.urls import path

from mining.ontology import views

urlpatterns = [
    path("", views.browse, name="ontology"),
    path("load/", views.load, name="ontology-load"),
    path("links/", views.link_list, name="ontology-links"),
    path("links/<slug:key>/", views.change_link, name="ontology-link"),
]
