from django.urls import path

from patients.exchange import views

urlpatterns = [
    path("imports/", views.imports, name="imports"),
    path("imports/template.csv", views.template, name="import-template"),
    path("imports/<int:import_id>/", views.review, name="import"),
    path("imports/<int:import_id>/run/", views.run, name="import-run"),
    path("imports/<int:import_id>/undo/", views.undo, name="import-undo"),
    path("imports/<int:import_id>/discard/", views.discard, name="import-discard"),
    path("imports/mappings/<int:mapping_id>/delete/", views.delete_mapping, name="mapping-delete"),
    path("exports/", views.exports, name="exports"),
    path("exports/<int:export_id>/", views.export, name="export"),
    path("downloads/<int:file_id>/", views.download, name="transfer-file"),
]
