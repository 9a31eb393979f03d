"""Listing a kind: one request, decoded as it arrives, so that its JSON is never all in memory."""

import logging
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from reconciler.control.ports import PortError
from reconciler.kube.api import Api
from reconciler.model.changes import Keyed
from reconciler.model.manifests import Kind
from reconciler.model.manifests.wire import Identity

log = logging.getLogger(__name__)

T = TypeVar("T")
V = TypeVar("V", bound=Keyed)

READ_BYTES = 2**17
SILENCE_SECONDS = 65  # The server itself gives up on a list after a minute.

# Its quotes keep this out of any string. It can occur deeper inside an item, but a cut there does not parse.
_BETWEEN_ITEMS = b',{"metadata":{'


class Page(Struct, Generic[T], frozen=True):
    items: list[T] | None
    metadata: Identity = Identity()


@lru_cache(maxsize=1024)
def warn_once(problem: str) -> None:
    """A malformed object is read again at each of its updates."""
    log.warning("%s", problem)


def collection_path(kind: Kind[Any], namespace: str = "") -> str:
    root = "/apis" if kind.group else "/api"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}/{kind.api_version}{scope}/{kind.resource}"


def list_all(api: Api, kind: Kind[V], path: str, field_selector: str, *, cached: bool = False) -> tuple[list[V], str]:
    """Every value and the version to watch from, or PortError: never part of a list."""
    query = {"fieldSelector": field_selector, "resourceVersion": "0" if cached else ""}
    with api.stream(path, query, SILENCE_SECONDS) as response:
        try:
            return read_list(kind, iter(partial(response.read, READ_BYTES), b""))
        except ValueError as error:
            raise PortError(f"the list of {kind.resource} cannot be read: {error}") from error


def read_list(kind: Kind[V], blocks: Iterable[bytes]) -> tuple[list[V], str]:
    values: list[V] = []
    version = ""
    for page in _pages(kind, blocks):
        values += filter(None, page.items or ())
        version = version or page.metadata.resource_version
    return values, version


def _pages(kind: Kind[V], blocks: Iterable[bytes]) -> Iterator[Page[V | None]]:
    """Cut one long list between items, into short lists that each parse."""
    text = bytearray()
    for block in blocks:
        searched = max(len(text) - len(_BETWEEN_ITEMS), 0)
        text += block
        cut = text.rfind(_BETWEEN_ITEMS, searched)
        if cut < 0:
            continue
        try:
            page = _read_page(kind, text[:cut] + b"]}")
        except msgspec.DecodeError:
            continue
        text[: cut + 1] = b'{"items":['
        yield page
    yield _read_page(kind, text)


def _read_page(kind: Kind[V], text: bytearray) -> Page[V | None]:
    try:
        page = _page_decoder(kind.wire).decode(text)
        return Page([kind.convert(item, warn_once) for item in page.items or ()], page.metadata)
    except ValueError:  # Some item is malformed, so take the slower way, one by one.
        page = _page_decoder(Raw).decode(text)
        return Page([kind.read(item, warn_once) for item in page.items or ()], page.metadata)


@lru_cache
def _page_decoder(item: type) -> msgspec.json.Decoder[Page[Any]]:
    return msgspec.json.Decoder(Page[item])  # type: ignore[valid-type]
