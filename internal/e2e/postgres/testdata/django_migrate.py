"""Runs the migrations of Django's own apps and of Wagtail. Usage: django_migrate.py [APP [MIGRATION]]

The PG* variables of the environment name the server.
"""

import os
import sys

import django
from django.conf import settings
from django.core.management import call_command

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}},
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "django.contrib.sessions", "wagtail"],
    STATIC_URL="/static/",
)
django.setup()
call_command("migrate", *sys.argv[1:], skip_checks=True)
