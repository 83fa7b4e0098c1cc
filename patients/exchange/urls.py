from django.urls import path

from patients.views import exchange

urlpatterns = [
    path("imports/", exchange.imports, name="imports"),
    path("imports/template.csv", exchange.template, name="import-template"),
    path("imports/<int:import_id>/", exchange.review, name="import"),
    path("imports/<int:import_id>/run/", exchange.run, name="import-run"),
    path("imports/<int:import_id>/undo/", exchange.undo, name="import-undo"),
    path("imports/<int:import_id>/discard/", exchange.discard, name="import-discard"),
    path("imports/mappings/<int:mapping_id>/delete/", exchange.delete_mapping, name="mapping-delete"),
    path("exports/", exchange.exports, name="exports"),
    path("exports/<int:export_id>/", exchange.export, name="export"),
    path("downloads/<int:file_id>/", exchange.download, name="transfer-file"),
]
