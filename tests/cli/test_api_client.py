"""What the commands send to an API's socket, and what they make of responses that no switch would give."""

import json
import socket
import threading

import pytest


def http(status, body, length=None):
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body) if length is None else length, body)


@pytest.fixture
def serve(weft):
    """Responds to one request at api.sock with these pieces, and gives a list that gets the request's line."""
    threads = []

    def start(*pieces):
        listener = socket.socket(socket.AF_UNIX)
        listener.settimeout(60)
        listener.bind("api.sock")
        listener.listen()
        requests = []

        def respond():
            with listener, listener.accept()[0] as client, client.makefile("rb") as lines:
                requests.append(lines.readline().decode().strip())
                while lines.readline().strip():
                    pass
                for piece in pieces:
                    client.sendall(piece)

        threads.append(threading.Thread(target=respond))
        threads[-1].start()
        return requests

    yield start
    for thread in threads:
        thread.join()


def test_a_large_response_is_read_whole(weft, serve):
    rows = [{"vlan": 1, "mac": f"{number:0100}"} for number in range(100_000)]  # over Beast's default limit of 8 MB
    whole = http(200, json.dumps(rows).encode())
    serve(whole[:5], whole[5:])
    assert json.loads(weft("show", "macs", "--json", "--socket", "api.sock").stdout) == rows


def test_parameters_are_percent_encoded(weft, serve):
    requests = serve(http(200, b"{}"))
    weft("show", "bgp", "--json", "--switch", "a b&c+ü", "--match", "fd00::/64", "--socket", "api.sock")
    assert requests == ["GET /v1/bgp?switch=a%20b%26c%2B%C3%BC&match=fd00%3A%3A%2F64 HTTP/1.1"]


@pytest.mark.parametrize("response, status, message", [
    (b"", 1, "what listens at api.sock hung up without an answer"),
    (b"SSH-2.0-OpenSSH\r\n\r\n", 1, "what answers at api.sock is not a weft switch"),
    (http(200, b"<html>"), 1, "what answers at api.sock is not a weft switch"),
    (http(200, b"[]", length=100), 1, "what answers at api.sock is not a weft switch"),
    (http(502, b'{"message": "no"}'), 1, "what answers at api.sock is not a weft switch"),
    (http(400, b'{"error": "the cause"}'), 2, "the cause"),
    (http(500, b'{"error": "the cause"}'), 1, "the cause"),
])
def test_a_bad_response_is_named(weft, serve, response, status, message):
    serve(response)
    done = weft("show", "macs", "--socket", "api.sock", status=status)
    assert (done.stdout, done.stderr) == ("", f"weft: {message}\n")
