"""Wagtail's pages, API and admin, and the site's few views for its members."""

from django.contrib.auth.views import LogoutView
from django.contrib.staticfiles.views import serve
from django.urls import include, path
from shop import views
from wagtail.api.v2.router import WagtailAPIRouter
from wagtail.api.v2.views import PagesAPIViewSet

api = WagtailAPIRouter("wagtailapi")
api.register_endpoint("pages", PagesAPIViewSet)

urlpatterns = [
    path("api/v2/", api.urls),
    path("admin/", include("wagtail.admin.urls")),
    path("static/<path:path>", serve, {"insecure": True}),
    path("account/", views.account),
    path("comments/", views.comment),
    path("orders/", views.order),
    path("logout/", LogoutView.as_view(next_page="/")),
    path("", include("wagtail.urls")),
]
