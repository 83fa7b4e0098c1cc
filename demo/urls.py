"""The addresses of the demo's tours and of its progress."""

from django.urls import path

from demo import views

urlpatterns = [
    path("tour/<int:number>/", views.tour_stop, name="tour"),
    path("tour/leave/", views.leave_tour, name="tour-leave"),
    path("progress/", views.progress, name="demo-progress"),
]
