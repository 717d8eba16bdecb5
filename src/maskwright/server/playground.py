"""Serves the playground: one static page, which may load nothing and talk to this server only."""

import base64
import hashlib
import re
from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from importlib.resources import files

from fastapi.responses import HTMLResponse


def page(status: HTTPStatus = HTTPStatus.OK, headers: Mapping[str, str] = {}) -> HTMLResponse:
    """The page as a response."""
    html, policy = _page_and_policy()
    return HTMLResponse(html, status, {"Content-Security-Policy": policy, **headers})


@cache
def _page_and_policy() -> tuple[str, str]:
    html = files("maskwright.server").joinpath("playground.html").read_text(encoding="utf-8")
    rules = ["default-src 'none'", "connect-src 'self'", "img-src data:", "frame-ancestors 'none'"]
    for tag, source in re.findall(r"<(script|style)>(.*?)</\1>", html, re.DOTALL):
        digest = base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
        rules.append(f"{tag}-src 'sha256-{digest}'")
    return html, "; ".join(rules)
