"""Serves the playground: one static page, which may load nothing and talk to this server only."""

import base64
import hashlib
import re
from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from importlib.resources import files

from fastapi.responses import HTMLResponse

_LINKED_FILE = re.compile(r'<link rel="stylesheet" href="(.+?)">|<script src="(.+?)"></script>')


def page(status: HTTPStatus = HTTPStatus.OK, headers: Mapping[str, str] = {}) -> HTMLResponse:
    """The page as a response."""
    html, policy = _page_and_policy()
    return HTMLResponse(html, status, {"Content-Security-Policy": policy, **headers})


@cache
def _page_and_policy() -> tuple[str, str]:
    """The page with its style and scripts inlined: a browser could not send the key for those."""
    folder = files(__name__)
    hashes: dict[str, list[str]] = {"style": [], "script": []}

    def inlined(link: re.Match[str]) -> str:
        tag, name = ("style", link[1]) if link[1] else ("script", link[2])
        source = folder.joinpath(name).read_text(encoding="utf-8")
        digest = base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
        hashes[tag].append(f"'sha256-{digest}'")
        return f"<{tag}>{source}</{tag}>"

    html = _LINKED_FILE.sub(inlined, folder.joinpath("page.html").read_text(encoding="utf-8"))
    rules = ["default-src 'none'", "connect-src 'self'", "img-src data:", "frame-ancestors 'none'"]
    rules += [f"{tag}-src {' '.join(allowed)}" for tag, allowed in hashes.items()]
    return html, "; ".join(rules)
