"""Puts the routes, the guard and the studio's files together."""

import pkgutil
from importlib import import_module
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from perdure.server import pages, routes
from perdure.server.context import Site, needs
from perdure.server.guard import Guard
from perdure.server.problems import RESPONSES, explain_errors
from perdure.server.streams import Streams
from perdure.starter.client import Client


def create_app(client: Client, url: str = "http://127.0.0.1") -> FastAPI:
    """`client` is open, and `url` is the address that people open."""
    app = _routed()
    site = app.state.site = Site(client, url)
    app.state.streams = Streams(site)
    app.router.default = pages.Pages(directory=pages.FOLDER, check_dir=False)
    app.add_middleware(Guard, site=site)
    explain_errors(app, site.redactor)
    return app


def openapi_document() -> dict[str, Any]:
    """It needs no project and no server."""
    return _routed().openapi()


def _routed() -> FastAPI:
    app = FastAPI(
        title="Perdure",
        version=version("perdure"),
        openapi_url="/api/openapi.json",
        # Both of these pages load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # These records would quote bodies and exceptions unredacted.
        telemetry={"logs": False},
    )
    for found in pkgutil.iter_modules(routes.__path__):
        module = import_module(f"{routes.__name__}.{found.name}")
        if hasattr(module, "router"):
            required = [] if module.ROLE is None else [needs(module.ROLE)]
            app.include_router(
                module.router, prefix="/api", tags=[found.name], dependencies=required, responses=RESPONSES
            )
    return app
