"""Has Wagtail's frontend cache purge a URL. Usage: wagtail_purge.py CACHE_LOCATION URL"""

import sys

import django
from django.conf import settings

location, url = sys.argv[1:]
settings.configure(
    WAGTAILFRONTENDCACHE={
        "caddy": {"BACKEND": "wagtail.contrib.frontend_cache.backends.HTTPBackend", "LOCATION": location},
    },
)
django.setup()

from wagtail.contrib.frontend_cache.utils import purge_url_from_cache  # noqa: E402 (it needs the settings)

purge_url_from_cache(url)
