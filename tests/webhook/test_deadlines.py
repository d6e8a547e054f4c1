"""A connection that never finishes a request is closed, and one that does is kept."""

import socket
import threading
import time

import pytest
import uvicorn

from setonce._webhook import deadlines

SECONDS = 2
REQUEST = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}"


async def app(_scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    await send({"type": "http.response.start", "status": 204})
    await send({"type": "http.response.body"})


@pytest.fixture
def connection(monkeypatch):
    monkeypatch.setattr(deadlines, "REQUEST_SECONDS", SECONDS)
    settings = {"lifespan": "off", "ws": "none", "log_config": None, "timeout_keep_alive": 120}
    server = uvicorn.Server(uvicorn.Config(app, http=deadlines.ImpatientProtocol, **settings))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        with socket.create_connection(listener.getsockname(), timeout=20) as connected:
            yield connected
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize("sent", [b"", REQUEST[:20], REQUEST[:-1], REQUEST + REQUEST[:20]])
def test_a_request_that_never_arrives(connection, sent):
    connection.sendall(sent)
    answers = b"".join(iter(lambda: connection.recv(4096), b""))
    assert answers.count(b" 204 ") == sent.count(REQUEST)


def test_a_connection_that_is_idle_between_requests(connection):
    connection.sendall(REQUEST)
    assert b" 204 " in connection.recv(4096)
    time.sleep(1.5 * SECONDS)
    connection.sendall(REQUEST)
    assert b" 204 " in connection.recv(4096)
