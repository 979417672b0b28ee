"""What the endpoints share."""

import json
import mimetypes
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from fastapi.responses import JSONResponse

from audiofew.utils.filesystem import encode_content
from audiofew.web.downloads import Download
from audiofew.web.project import Project


class AsciiJSONResponse(JSONResponse):
    """Escapes all other characters, which lets it hold a file name that is not UTF-8."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


async def _get_project(request: Request) -> Project:
    return request.app.state.project


async def _read_body(request: Request) -> bytes:
    return await request.body()


CurrentProject = Annotated[Project, Depends(_get_project)]
RawBody = Annotated[bytes, Depends(_read_body)]


def create_attachment(download: Download) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{download.name}"'}
    media_type, _ = mimetypes.guess_file_type(download.name)
    return Response(encode_content(download.content), headers=headers, media_type=media_type)
