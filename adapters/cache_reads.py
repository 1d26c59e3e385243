"""Tells redis_cache which tables and rows each response of a Django application read.

Save this file as cache_reads.py, and put "cache_reads.middleware" first in MIDDLEWARE. To a request that has the
header Want-Cache-Reads, it adds the header Cache-Reads. In any doubt that says *, which means everything.

It needs Django 4.2 or later, psycopg 2 or 3, and the SQL function that `caddy redis-cache postgres check` prints.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import hashlib
import itertools
import json
import re
import sys
import threading
import uuid
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple, TypedDict
from urllib.parse import quote

from asgiref.sync import iscoroutinefunction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper
from django.http import HttpRequest, HttpResponseBase

MAX_STATEMENT = 64 * 1024  # characters; a longer statement means everything
MAX_REMEMBERED = 8 * 1024 * 1024  # characters, of all remembered statements and their analyses
MAX_VALUES = 100  # of one column; more mean its whole table
MAX_HEADER = 4000  # bytes, which the usual proxies let through
IDLE = 0  # the status of a connection that is in no transaction

COMMENTS = r"(?:\s|/\*(?:[^*]|\*(?!/))*\*/|--[^\n]*\n)*"
IS_A_QUERY = re.compile(rf"{COMMENTS}(?:\(|(?:select|with|values|table)\b)", re.I)
READS_NOTHING = re.compile(r"\s*(?:begin|start|commit|end|rollback|savepoint|release|set|show)\b[^;]*;?\s*$", re.I)
# Comments are skipped only at the start: after each semicolon, that would take quadratic time on a user's text.
SETS_A_SETTING = re.compile(rf"(?:^{COMMENTS}|;\s*)(?:re)?set\b|\bset_config\b", re.I)
GIVES_NAMES_MEANING = re.compile(r"\b(?:role|search_path|schema|session.authorization|row_security)\b", re.I)
PLACEHOLDER = re.compile(r"%%|%(?:\(([^)]+)\))?s")
INTEGER = re.compile(r"-?[0-9]{1,18}")
UUID = re.compile(r"[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}")


class Read(TypedDict, total=False):
    """One item of the SQL function's answer: a table, or its rows whose column has one of some values."""

    table: str
    column: str
    type: str
    constants: list[str]
    parameters: list[int]
    arrays: list[int]
    join: str


class Analysis(TypedDict, total=False):
    """The SQL function's answer."""

    everything: str
    parameters: int
    reads: list[Read]


class Rows(NamedTuple):
    """What one scan read. With no values, it is the whole table."""

    table: str
    column: str = ""
    values: Sequence[str] | None = None


class DoubtError(Exception):
    """The adapter cannot tell what a statement read."""


# ---- The read set of one request ----


def encoded(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")


class ReadSet:
    """What one request has read so far."""

    def __init__(self, version: str | None) -> None:
        self.version = version or ""  # of the database's schema, as the cache sent it
        self.is_asked = version is not None
        self.is_open = True
        self.is_everything = not self.is_asked
        self.has_queried = False
        self.tables: set[str] = set()
        self.hashes: dict[str, dict[str, set[str]]] = {}  # by table and column
        self.lock = threading.Lock()

    def add(self, scans: list[Rows] | None) -> None:
        """Adds what one statement read. None is everything."""
        with self.lock:
            self.is_everything |= scans is None
            for rows in scans or ():
                self.add_rows(rows)

    def add_rows(self, rows: Rows) -> None:
        if rows.values is None:
            self.widen(rows.table)
        elif rows.values and rows.table not in self.tables:
            hashes = self.hashes.setdefault(rows.table, {}).setdefault(rows.column, set())
            hashes.update(hashlib.sha256(value.encode(errors="replace")).hexdigest()[:8] for value in rows.values)
            if len(hashes) > MAX_VALUES:
                self.widen(rows.table)

    def widen(self, table: str) -> None:
        self.tables.add(table)
        self.hashes.pop(table, None)

    def header(self) -> str:
        """The value of Cache-Reads. While it is too long, the table with the most values counts whole."""
        if self.is_everything or not self.has_queried:
            return "*"
        with self.lock:
            while len(text := self.spell()) > MAX_HEADER and self.hashes:
                self.widen(max(self.hashes, key=lambda table: sum(map(len, self.hashes[table].values()))))
        return text if 0 < len(text) <= MAX_HEADER else "*"

    def spell(self) -> str:
        items = [encoded(table) for table in self.tables]
        for table, columns in self.hashes.items():
            for column, hashes in columns.items():
                items.append(f"{encoded(table)}:{encoded(column)}={'.'.join(sorted(hashes))}")
        return ", ".join(sorted(items))


current: contextvars.ContextVar[ReadSet | None] = contextvars.ContextVar("cache_reads", default=None)
open_read_sets: set[ReadSet] = set()


def readers() -> list[ReadSet]:
    """The read sets that a query counts for now. One from a thread of no request may serve any open request."""
    own = current.get()
    if own is None or not own.is_open:
        return list(open_read_sets)
    own.has_queried = True
    return [] if own.is_everything else [own]


# ---- What a statement reads ----


class Analyses:
    """The analyses that were used last, up to a total size."""

    def __init__(self) -> None:
        self.by_key: OrderedDict[str, tuple[Analysis, int]] = OrderedDict()
        self.size = 0
        self.lock = threading.Lock()

    def get(self, key: str, ask: Callable[[], str]) -> Analysis:
        with self.lock:
            if key in self.by_key:
                self.by_key.move_to_end(key)
                return self.by_key[key][0]
        answer = ask()
        analysis: Analysis = json.loads(answer)
        with self.lock:
            if key not in self.by_key:
                self.by_key[key] = (analysis, len(key) + len(answer))
                self.size += len(key) + len(answer)
            while self.size > MAX_REMEMBERED:
                self.size -= self.by_key.popitem(last=False)[1][1]
        return analysis


analyses = Analyses()
# By the driver's connection: the schema's version, and all else that gives a statement's names their meaning.
contexts: weakref.WeakKeyDictionary[Any, tuple[str, str | None]] = weakref.WeakKeyDictionary()
# The driver's connections on which the application has set a role or a search_path.
changed_connections: weakref.WeakSet[Any] = weakref.WeakSet()
# Those on which it may have done so unseen, as in a function, and perhaps only until the transaction ends.
unsure_connections: weakref.WeakSet[Any] = weakref.WeakSet()

CONTEXT_QUERY = """
    SELECT concat_ws(' ', inet_server_addr(), inet_server_port(), current_database(), current_user,
        current_schemas(true))
    WHERE has_function_privilege(to_regprocedure('public.redis_cache_reads(text)'), 'EXECUTE')
        AND has_schema_privilege('public', 'USAGE')"""


def ask(connection: Any, query: str, parameters: list[Any] | None = None) -> list[Any]:
    """Runs a query of the adapter's own. A savepoint keeps its failure from ending the application's transaction."""
    in_transaction = not connection.autocommit or connection.info.transaction_status != IDLE
    with connection.cursor() as cursor:
        if in_transaction:
            cursor.execute("SAVEPOINT cache_reads")
        try:
            cursor.execute(query, parameters)
            return [row[0] for row in cursor.fetchall()]
        except Exception:
            if in_transaction:
                cursor.execute("ROLLBACK TO SAVEPOINT cache_reads")
            raise
        finally:
            if in_transaction:
                cursor.execute("RELEASE SAVEPOINT cache_reads")


def doubt(db: Any) -> None:
    """Notes work on one of Django's connections that the adapter cannot see or does not understand."""
    for read_set in readers():
        read_set.add(None)
    with contextlib.suppress(KeyError, TypeError):  # it is not connected, or is of another database
        unsure_connections.add(db.__dict__["connection"])


def settle(connection: Any) -> None:
    """Ends the doubt about a connection between two transactions, from where on its context will last."""
    if connection in unsure_connections and connection.info.transaction_status == IDLE:
        unsure_connections.discard(connection)
        contexts.pop(connection, None)


def context_of(connection: Any, version: str) -> str:
    known_version, context = contexts.get(connection, (None, None))
    if known_version != version or connection in unsure_connections:
        context = next(iter(ask(connection, CONTEXT_QUERY)), None)
        contexts[connection] = (version, context)
    if context is None:
        raise DoubtError("the SQL function is missing")
    return context


def with_numbered_parameters(sql: str) -> str:
    numbers = itertools.count(1)
    return PLACEHOLDER.sub(lambda found: "%" if found[0] == "%%" else f"${next(numbers)}", sql)


def in_order(sql: str, parameters: Sequence[Any] | Mapping[str, Any] | None) -> Sequence[Any] | None:
    """Parameters that have names, in the order of their placeholders."""
    if not isinstance(parameters, Mapping):
        return parameters
    return [parameters[name] for name in PLACEHOLDER.findall(sql) if name]


def spelled(value: object, column_type: str) -> str | None:
    """A value as Postgres spells it in a column of that type, or None if that is not certain."""
    if type(value) not in (int, str, uuid.UUID):
        return None
    text = str(value)
    if column_type == "integer":
        return str(int(text)) if INTEGER.fullmatch(text) else None
    if column_type == "uuid":
        return str(uuid.UUID(text)) if UUID.fullmatch(text) else None
    return text if isinstance(value, str) else None


def plain(value: object) -> object:
    """Django wraps integers in subclasses that tell psycopg their size, and safe strings in another."""
    if isinstance(value, int) and not isinstance(value, bool):
        return int(value)
    return str.__str__(value) if isinstance(value, str) and type(value).__module__.startswith("django.") else value


def values_of(read: Read, parameters: Sequence[Any]) -> list[str] | None:
    given = [parameters[number - 1] for number in read["parameters"]]
    for number in read["arrays"]:
        if not isinstance(parameters[number - 1], list):
            return None
        given += parameters[number - 1]
    values = [spelled(plain(value), read["type"]) for value in given if value is not None]
    certain = [value for value in values if value is not None]
    return read["constants"] + certain if len(certain) == len(values) <= MAX_VALUES else None


def rows_of(read: Read, parameters: Sequence[Any], connection: Any) -> Rows:
    values = values_of(read, parameters) if "type" in read else []
    if "column" not in read or values is None:
        return Rows(read["table"])
    if "join" in read:
        query = read["join"].replace("%", "%%").replace("$1::", "%s::")
        joined = ask(connection, f"{query} LIMIT {MAX_VALUES + 1}", [values] if "type" in read else [])
        values = [str(value) for value in joined if value is not None] if len(joined) <= MAX_VALUES else None
    return Rows(read["table"], read["column"], values)


def reads_of(connection: Any, sql: str, parameters: Sequence[Any] | None, version: str) -> list[Rows]:
    if connection in changed_connections or len(sql) > MAX_STATEMENT or not IS_A_QUERY.match(sql):
        raise DoubtError("it is no query, or its names may mean other tables")
    if any(type(value).__name__ == "AsIs" for value in parameters or ()):
        raise DoubtError("a parameter holds SQL")

    def analyze() -> str:
        statement = sql if parameters is None else with_numbered_parameters(sql)
        return str(ask(connection, "SELECT public.redis_cache_reads(%s)::text", [statement])[0])

    analysis = analyses.get(f"{version} {context_of(connection, version)} {parameters is None} {sql}", analyze)
    # The counts differ where the driver puts a parameter inside a string.
    if "everything" in analysis or analysis["parameters"] != len(parameters or ()):
        raise DoubtError("the SQL function does not understand it")
    return [rows_of(read, parameters or (), connection) for read in analysis["reads"]]


def sets_a_setting(sql: str) -> bool:
    """Searches only where a match can lie past the start, since that is slow on the long statements of an ORM."""
    find = SETS_A_SETTING.search if ";" in sql or "set_config" in sql.lower() else SETS_A_SETTING.match
    return find(sql) is not None


@contextlib.contextmanager
def counted(cursor: Any, sql: Any, parameters: Any) -> Iterator[None]:
    """Counts a statement when its result arrives, since a request that has opened meanwhile may share that result."""
    version, scans = None, []
    reads_nothing = False
    with contextlib.suppress(Exception):  # with no version, it counts as everything
        connection = cursor.db.__dict__["connection"]
        if open_read_sets:
            settle(connection)
        if not isinstance(sql, str):
            sql = sql.as_string(connection)  # psycopg has composed it
        if sets_a_setting(sql) and GIVES_NAMES_MEANING.search(f"{sql} {parameters}"):
            changed_connections.add(connection)
        reads_nothing = READS_NOTHING.match(sql) is not None
        if not reads_nothing and cursor.db.vendor == "postgresql" and (asking := readers()):
            scans = reads_of(connection, sql, in_order(sql, parameters), asking[0].version)
            version = asking[0].version
    try:
        yield
    finally:
        if version is not None:
            for read_set in readers():
                read_set.add(scans if read_set.version == version else None)
        elif not reads_nothing:
            doubt(cursor.db)


# ---- Watching Django ----


def is_djangos_own(frame: FrameType) -> bool:
    """Whether code belongs to Django. Any other may send queries that go unseen, or set a search_path."""
    if frame.f_code.co_name.startswith("copy"):
        return False  # under DEBUG, Django hands COPY to the driver's cursor
    module: str = frame.f_globals.get("__name__", "")
    return module.startswith("django.") and module != "django.utils.connection"  # which stands in for its caller


def watch_cursors() -> None:
    """Patches the class, since an execute_wrapper would miss the connections of other threads."""
    execute, attribute = CursorWrapper.execute, CursorWrapper.__getattr__

    def watched_execute(self: Any, sql: Any, params: Any = None) -> Any:
        with counted(self, sql, params):
            return execute(self, sql, params)

    def watched_attribute(self: Any, name: str) -> Any:
        if name.startswith("copy") or name in ("stream", "connection") and not is_djangos_own(sys._getframe(1)):
            doubt(self.db)
        return attribute(self, name)

    def doubted(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            doubt(self.db)
            return method(self, *args, **kwargs)

        return call

    CursorWrapper.execute = watched_execute
    CursorWrapper.__getattr__ = watched_attribute
    CursorWrapper.executemany = doubted(CursorWrapper.executemany)
    CursorWrapper.callproc = doubted(CursorWrapper.callproc)


def watch_raw(wrapper: type, name: str, db_of: Callable[[Any], Any]) -> None:
    """Doubts each request that takes the driver's own object out of Django's, as connection.connection does."""

    def get(self: Any) -> Any:
        if not is_djangos_own(sys._getframe(1)):
            doubt(db_of(self))
        return self.__dict__[name]

    def put(self: Any, raw: Any) -> None:
        self.__dict__[name] = raw

    setattr(wrapper, name, property(get, put))


@functools.cache
def watch_django() -> None:
    watch_cursors()
    watch_raw(BaseDatabaseWrapper, "connection", lambda db: db)
    watch_raw(CursorWrapper, "cursor", lambda cursor: cursor.db)


@contextlib.contextmanager
def reading(request: HttpRequest) -> Iterator[ReadSet]:
    """A request that did not ask gets a read set too, so that its queries count for nobody else until it ends."""
    read_set = ReadSet(request.META.get("HTTP_WANT_CACHE_READS"))
    before = current.set(read_set)
    if read_set.is_asked:
        open_read_sets.add(read_set)
    try:
        yield read_set
    finally:
        current.reset(before)
        open_read_sets.discard(read_set)
        read_set.is_open = False


def with_header(response: HttpResponseBase, read_set: ReadSet) -> HttpResponseBase:
    if read_set.is_asked:
        # A streamed body runs its queries after the header has left.
        response["Cache-Reads"] = "*" if response.streaming else read_set.header()
    return response


def middleware(get_response: Callable[[HttpRequest], Any]) -> Callable[[HttpRequest], Any]:
    """It must come first in MIDDLEWARE, so that it sees the queries for the session and the user."""
    watch_django()

    def handle(request: HttpRequest) -> HttpResponseBase:
        with reading(request) as read_set:
            return with_header(get_response(request), read_set)

    async def handle_async(request: HttpRequest) -> HttpResponseBase:
        with reading(request) as read_set:
            return with_header(await get_response(request), read_set)

    return handle_async if iscoroutinefunction(get_response) else handle


middleware.__dict__.update(sync_capable=True, async_capable=True)
