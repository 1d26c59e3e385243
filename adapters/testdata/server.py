"""GET /MODE?steps=[[SQL, PARAMETERS], ...] runs the steps in one of the ways that applications do."""

import contextvars
import io
import json
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import django
from asgiref.sync import sync_to_async
from django.conf import settings

url = urlsplit(os.environ["DATABASE_URL"])
database = {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], "USER": url.username}
database |= {"HOST": url.hostname, "PORT": url.port}
if os.environ.get("BINDING") == "server":
    database["OPTIONS"] = {"server_side_binding": True}
settings.configure(
    SECRET_KEY="only for this test",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    MIDDLEWARE=["cache_reads.middleware"],
    DATABASES={"default": database, "other": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
)
django.setup()

from django.core.asgi import get_asgi_application  # noqa: E402
from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.db import connection, connections, models, transaction  # noqa: E402
from django.db.backends.postgresql.psycopg_any import sql  # noqa: E402
from django.http import HttpResponse, JsonResponse, StreamingHttpResponse  # noqa: E402
from django.urls import path  # noqa: E402

twenty = threading.Barrier(20)
workers = ThreadPoolExecutor(1)
shared = []
task_contexts = []


class A(models.Model):
    class Meta:
        app_label = "test"
        db_table = "a"


def in_turn(steps, cursor=None):
    rows = []
    with cursor or connection.cursor() as cursor:
        for statement, parameters in steps:
            cursor.execute(re.sub(r"\$\d+", "%s", statement), parameters)
            rows = cursor.fetchall() if cursor.description else []
    return rows


def orm(steps):
    with transaction.atomic():
        return list(A.objects.filter(id=steps[0][1][0]).values_list("id"))


def after_the_first(rest):
    return lambda steps: (in_turn(steps[:1]), rest(steps[1:]))[1]


def share(steps):
    shared.append(workers.submit(in_turn, steps))
    return shared[-1].result()


def execute(statement, parameters=None):
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


def raw_rows(cursor, steps):
    with cursor:
        return in_turn(steps, cursor.cursor)


def raw_cursor(self):
    """Stands for a method of a database backend that sets the search_path for each tenant."""
    self.ensure_connection()
    return self.connection.cursor()


def copy_in_debug(steps):
    """Under DEBUG, Django has another class of cursor."""
    with connection.make_debug_cursor(connection.create_cursor()) as cursor:
        if hasattr(type(cursor), "copy_expert"):
            cursor.copy_expert(steps[0][0], io.StringIO())
        else:
            with cursor.copy(steps[0][0]) as rows:
                list(rows)


MODES = {
    # A task of asyncio keeps the context of the request that has started it.
    "start-task": lambda _: task_contexts.append(contextvars.copy_context()),
    "task": after_the_first(lambda steps: workers.submit(task_contexts[-1].run, in_turn, steps).result()),
    "copy-in-debug": after_the_first(copy_in_debug),
    "raw-cursor": after_the_first(lambda steps: raw_rows(connection.cursor(), steps)),
    "share": share,
    "join": after_the_first(lambda _: shared[-1].result()),
    "named": lambda steps: execute(steps[0][0], steps[0][1][0]),
    "composed": lambda steps: (execute(sql.SQL(steps[0][0])), in_turn(steps[1:]))[1],
    "worker": lambda steps: (in_turn([["select 1", []]]), workers.submit(in_turn, steps).result())[1],
    "backend": lambda steps: workers.submit(lambda: in_turn(steps, raw_cursor(connections["default"]))).result(),
    "orm": orm,
    "background": after_the_first(lambda steps: workers.submit(in_turn, steps).result()),
    "together": after_the_first(lambda steps: (twenty.wait(), in_turn(steps))[1]),
    "raw": after_the_first(lambda steps: in_turn(steps, connection.connection.cursor())),
    "other-database": after_the_first(lambda steps: in_turn(steps, connections["other"].cursor())),
}


def view(request, mode):
    steps = json.loads(request.GET["steps"])
    if mode == "streamed":
        in_turn(steps)
        return StreamingHttpResponse(json.dumps(in_turn(steps)) for _ in range(1))
    try:
        return JsonResponse(MODES.get(mode, in_turn)(steps), safe=False, json_dumps_params={"separators": ",:"})
    except django.db.Error as error:
        return HttpResponse(str(error), status=500)


async def async_view(request):
    return await sync_to_async(view)(request, "plain")


urlpatterns = [path("async", async_view), path("<mode>", view)]
wsgi = get_wsgi_application()
asgi = get_asgi_application()
