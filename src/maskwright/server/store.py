"""Keeps recent replies of `/v1/responses` in memory, so that a later request can refer to them."""

import json
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from threading import Lock

from maskwright.server.errors import ApiError
from maskwright.server.request import Json

_BYTES_PER_ID = 300
"""About what an id, its record and its entry in a dict take."""


@dataclass(frozen=True)
class _Record:
    """Holds JSON text, which is compact, easy to measure, and safe from later changes."""

    response: str
    input_items: str
    item_ids: tuple[str, ...]

    @property
    def nbytes(self) -> int:
        return len(self.response) + len(self.input_items) + _BYTES_PER_ID * (1 + len(self.item_ids))


class StoreMemory:
    """The memory that all clients' stores share.

    When it is full, the store that holds the most drops its least recently used response. So a
    client can use what others leave free, but cannot push anyone below an equal share.
    """

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.lock = Lock()
        self.stores: list[ResponseStore] = []

    @property
    def nbytes(self) -> int:
        return sum(store.nbytes for store in self.stores)


class ResponseStore:
    """One client's responses. Any thread may use it.

    A response holds its whole history, so it stays usable when the ones before it are dropped.
    """

    def __init__(self, memory: StoreMemory) -> None:
        self._memory = memory
        self._lock = memory.lock
        self._records: OrderedDict[str, _Record] = OrderedDict()
        self._owners: dict[str, str] = {}
        """The id of each output item's response."""
        self.nbytes = 0
        memory.stores.append(self)

    def add(self, response: Json, input_items: Sequence[Json]) -> None:
        """Keep a finished response, with all the items that came before its output."""
        item_ids = tuple(item["id"] for item in response["output"])
        record = _Record(json.dumps(response), json.dumps(input_items), item_ids)
        if record.nbytes > self._memory.max_bytes:
            return
        with self._lock:
            self._records[response["id"]] = record
            self._owners |= dict.fromkeys(item_ids, response["id"])
            self.nbytes += record.nbytes
            while self._memory.nbytes > self._memory.max_bytes:
                largest = max(self._memory.stores, key=lambda store: store.nbytes)
                largest._drop(next(iter(largest._records)))

    def response(self, id: str) -> Json:
        """The response as it was sent. Like the others, this raises a 404 for an unknown id."""
        return dict(json.loads(self._use(id, f'response "{id}"', None).response))

    def history(self, id: str) -> list[Json]:
        """The items of the conversation up to the end of this response."""
        record = self._use(id, f'response "{id}"', "previous_response_id")
        return [*json.loads(record.input_items), *json.loads(record.response)["output"]]

    def item(self, id: str, param: str) -> Json:
        """An output item of any stored response."""
        record = self._use(self._owners.get(id, ""), f'item "{id}"', param)
        return dict(json.loads(record.response)["output"][record.item_ids.index(id)])

    def delete(self, id: str) -> None:
        """Forget a response and its items."""
        with self._lock:
            if id not in self._records:
                raise _not_found(f'response "{id}"', None)
            self._drop(id)

    def _use(self, id: str, what: str, param: str | None) -> _Record:
        with self._lock:
            if id not in self._records:
                raise _not_found(what, param)
            self._records.move_to_end(id)
            return self._records[id]

    def _drop(self, id: str) -> None:
        record = self._records.pop(id)
        self.nbytes -= record.nbytes
        for item_id in record.item_ids:
            del self._owners[item_id]


def _not_found(what: str, param: str | None) -> ApiError:
    return ApiError(
        f"the {what} was not found: this server keeps only recent responses that had store on, "
        "and only until it stops",
        param,
        status=HTTPStatus.NOT_FOUND,
    )
