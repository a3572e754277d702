"""Clients that connect to a real server and then stall."""

import json
import resource
import socket
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from select import select

import httpx
import psutil
import pytest

from tests.serving.running import eventually, register, running

PING = b"GET /ping HTTP/1.1\r\nHost: localhost\r\n\r\n"


def post(length, kind=b"application/json"):
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: %b\r\nContent-Length: %d"
    return head % (kind, length) + b"\r\n\r\n"


def connect(server, sent):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)  # so that it soon fills up
    client.settimeout(60)
    client.connect(("127.0.0.1", server.http.base_url.port))
    client.sendall(sent)
    return client


def open_ports(server):
    """The ports of the clients whose sockets the server still holds."""
    held = psutil.Process(server.process.pid).net_connections()
    return {each.raddr.port for each in held if each.raddr}


SHORT_LIMITS = """
from textmill.serving import connections, service
connections.HEADER_SECONDS = connections.BODY_SECONDS = connections.IDLE_SECONDS = 2
import asyncio
answer = service.Service.answer
async def slow_answer(self, parse, body):
    await asyncio.sleep(5 if b"slow" in body else 0)
    return await answer(self, parse, body)
service.Service.answer = slow_answer
"""
SLOW = json.dumps({"texts": ["slow"]}).encode()
# What each client sends at once, what it then keeps sending, and the status that it gets first.
STALLS = {
    "nothing": (b"", b"", None),
    "blank lines": (b"", b"\r\n", None),
    "half the headers": (PING[:30], b"", 408),
    "headers that trickle": (PING[:-2] + b"Cookie: ", b"a", 408),
    "headers alone": (post(100), b"", 408),
    "a body that trickles": (post(10_000), b" ", 408),
    "a refused body that trickles": (post(10_000, b"text/plain"), b" ", 415),
    "half a second request": (PING + PING[:30], b"", 200),
    "blank lines after a response": (PING, b"\r\n", 200),
    "never reads": (b"GET /try.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1500, b"", 200),
}


def test_every_stalled_client_is_closed_but_not_one_that_waits_for_the_model(registry):
    with running(registry, ["support"], setup=SHORT_LIMITS) as server, ExitStack() as stack:
        patient = stack.enter_context(connect(server, post(len(SLOW)) + SLOW))
        clients = {name: stack.enter_context(connect(server, STALLS[name][0])) for name in STALLS}
        ports = {name: client.getsockname()[1] for name, client in clients.items()}
        assert server.http.get("/ping").is_success  # by now it has accepted them all
        received = {}

        def all_closed():
            for name, client in clients.items():
                if name not in received and select([client], [], [], 0)[0]:
                    with suppress(ConnectionError):
                        received[name] = client.recv(12)
                with suppress(ConnectionError):
                    client.send(STALLS[name][1])
            return not open_ports(server) & set(ports.values()) and select([patient], [], [], 0)[0]

        eventually(all_closed, 60)
        assert patient.recv(12) == b"HTTP/1.1 200"
        for name, (*_, status) in STALLS.items():
            if status:
                assert received[name] == b"HTTP/1.1 %d" % status, name


FEW_FILES = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
from textmill.serving import connections
connections.HEADER_SECONDS = connections.BODY_SECONDS = 600
"""


@pytest.fixture
def many_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.usefixtures("many_files")
def test_more_stalled_clients_than_files_stop_no_request_or_promotion(registry, model):
    register(registry, "crowded", model)
    with running(registry, ["crowded"], setup=FEW_FILES) as server:

        def version():
            url, body = f"{server.url}/predict", {"texts": ["hello"]}
            return httpx.post(url, json=body, timeout=60, trust_env=False).json()["version"]

        for sent in (b"", PING[:30], post(100), PING):
            with ExitStack() as stack:
                regular = stack.enter_context(closing(HTTPConnection(server.url[7:], timeout=60)))
                regular.request("GET", "/ping")
                regular.getresponse().read()
                for _ in range(1100):
                    stack.enter_context(connect(server, sent))
                promoted = register(registry, "crowded", model).number
                eventually(lambda promoted=promoted: version() == promoted)
                assert 800 < len(open_ports(server)) < 1000
                if sent != PING:  # an idle connection gives way only to others of its kind
                    regular.request("GET", "/ping")
                    assert regular.getresponse().status == 200
