"""The one shape that every error takes on the wire."""

import json
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from fastapi import Response

from maskwright.errors import ConstraintError

LOCATION_HEADER = "Maskwright-Error-Location"


class ApiError(Exception):
    """Ends one request with an HTTP status, or its stream with an error event."""

    def __init__(
        self,
        message: str,
        param: str | None = None,
        *,
        status: HTTPStatus = HTTPStatus.BAD_REQUEST,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.param = param
        self.status = status
        self.headers = headers

    @classmethod
    def of_constraint(cls, error: ConstraintError, param: str) -> "ApiError":
        """The 400 for a bad constraint. A program finds its location in a header."""
        location = quote(error.location.encode(errors="replace")[:2000])
        return cls(str(error), param, headers={LOCATION_HEADER: location} if location else None)

    @classmethod
    def shutting_down(cls) -> "ApiError":
        """The 503 for a request that outlasts the drain."""
        return cls("the server is shutting down", status=HTTPStatus.SERVICE_UNAVAILABLE)

    def body(self) -> dict[str, Any]:
        kind = self.status.name.title().replace("_", "").removesuffix("Error") + "Error"
        code = self.status.value
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": code}}

    def response(self) -> Response:
        return Response(json.dumps(self.body()), self.status, self.headers, "application/json")
