"""Assembles the API, the static front end and the guard."""

from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError

from audiofew.errors import InputError
from audiofew.web.guard import GuardMiddleware
from audiofew.web.library import NotFoundError
from audiofew.web.project import Project
from audiofew.web.routes import boxes, pages, recordings, results, status
from audiofew.web.routes.common import AsciiJSONResponse

STATIC_DIRECTORY = Path(__file__).with_name("static")


def create_app(project: Project, token: str, tickets: set[str]) -> FastAPI:
    """Return the app. Each of `tickets` can be exchanged for `token` once, at /launch/TICKET."""
    app = FastAPI(openapi_url=None, default_response_class=AsciiJSONResponse)
    app.state.project = project
    for module in status, recordings, boxes, pages, results:
        app.include_router(module.router, prefix="/api")

    @app.get("/launch/{ticket}")
    async def redeem_ticket(ticket: str) -> RedirectResponse:
        is_valid = ticket in tickets
        tickets.discard(ticket)
        return RedirectResponse(f"/?token={token}" if is_valid else "/")

    app.mount("/", StaticFiles(directory=STATIC_DIRECTORY, html=True))
    for error_type in InputError, OSError, ValidationError, RequestValidationError:
        app.add_exception_handler(error_type, _report_error)
    app.add_middleware(GuardMiddleware, token=token)
    return app


def _report_error(request: Request, error: Exception) -> AsciiJSONResponse:
    message = str(error)
    if isinstance(error, ValidationError | RequestValidationError):
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors())
        message = " ".join(problems)
    content = {"message": message, "parameters": getattr(error, "parameters", ())}
    return AsciiJSONResponse(content, 404 if isinstance(error, NotFoundError) else 400)
