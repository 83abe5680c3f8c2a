"""The studio's built files. Any other address outside /api is one of its pages."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

FOLDER = Path(__file__).parent / "static"


class Pages(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        section = path.partition("/")[0]
        if section == "api":
            raise HTTPException(404)
        try:
            response = await super().get_response(path, scope)
        except HTTPException as error:
            if error.status_code != 404 or section == "assets":
                raise
            response = await super().get_response("index.html", scope)
        # The build names each asset by its content.
        response.headers["Cache-Control"] = "max-age=31536000, immutable" if section == "assets" else "no-cache"
        return response
