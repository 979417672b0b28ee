"""Serves a project on the loopback interface."""

import errno
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from audiofew.errors import InputError
from audiofew.web.app import create_app
from audiofew.web.project import Project

HOST = "127.0.0.1"
DEFAULT_PORT = 8765
SHUTDOWN_TIMEOUT_SECONDS = 3


class Server:
    """Listens from its construction on. Without `port`, it takes a free one if the default is busy.

    Attributes:
        url: The address to open, which includes the token.
    """

    def __init__(self, project: Project, port: int | None = None) -> None:
        self._socket = _listen(port)
        self.token = secrets.token_urlsafe(24)
        self.origin = f"http://{HOST}:{self._socket.getsockname()[1]}"
        self.url = f"{self.origin}/?token={self.token}"
        self._tickets: set[str] = set()
        config = uvicorn.Config(
            create_app(project, self.token, self._tickets),
            log_config=None,
            access_log=False,
            proxy_headers=False,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
        )
        self._server = uvicorn.Server(config)

    def create_launch_url(self) -> str:
        """Return an address that works once, for a command line, which other users can read."""
        ticket = secrets.token_urlsafe(24)
        self._tickets.add(ticket)
        return f"{self.origin}/launch/{ticket}"

    def run(self) -> None:
        """Serve until the process is interrupted."""
        with self._socket:
            self._server.run([self._socket])

    @contextmanager
    def run_in_thread(self) -> Iterator[None]:
        thread = threading.Thread(target=self.run, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._server.should_exit = True
            thread.join()


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((HOST, DEFAULT_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None and getattr(error, "errno", None) == errno.EADDRINUSE:
            return _listen(0)
        raise InputError(f"port={port} cannot be used: {error}.", parameter="port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
