"""An error on the wire, in OpenAI's shape or in Anthropic's."""

import json
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Scope

from maskwright.errors import ConstraintError

LOCATION_HEADER = "Maskwright-Error-Location"

_ANTHROPIC_TYPES = {
    401: "authentication_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    503: "overloaded_error",
}


def speaks_anthropic(scope: Scope) -> bool:
    """Whether the request is for one of Anthropic's routes, or comes from one of its clients."""
    return scope["path"].startswith("/v1/messages") or "anthropic-version" in Headers(scope=scope)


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

    def openai_body(self) -> dict[str, Any]:
        kind = self.status.name.title().replace("_", "").removesuffix("Error") + "Error"
        code = self.status.value
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": code}}

    def anthropic_body(self) -> dict[str, Any]:
        kind = _ANTHROPIC_TYPES.get(self.status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": str(self)}}

    def response(self, scope: Scope) -> Response:
        """The error in the shape that this request's client expects."""
        body = self.anthropic_body() if speaks_anthropic(scope) else self.openai_body()
        return Response(json.dumps(body), self.status, self.headers, "application/json")
