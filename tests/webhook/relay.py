"""A loopback relay to the throwaway API server that can break watches and leave the rest alone."""

import contextlib
import http.client
import http.server
import re
import ssl

from tests.cluster.servers import running


class Relay(http.server.ThreadingHTTPServer):
    """`fault` is None, "stall", "cut" or "expire". The relay adds the TLS and the token."""

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.plane, self.token, self.fault = plane, None, None
        self.url = f"http://127.0.0.1:{self.server_port}"


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def forward(self):
        relay, path = self.server, self.path
        is_watch = "watch=true" in path
        if is_watch and relay.fault == "expire":
            path = re.sub(r"resourceVersion=\d+", "resourceVersion=1", path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        trust = ssl.create_default_context(cafile=relay.plane.certificate)
        upstream = http.client.HTTPSConnection("127.0.0.1", relay.plane.port, context=trust)
        with contextlib.closing(upstream):
            headers = {**self.headers, "Authorization": f"Bearer {relay.token}"}
            upstream.request(self.command, path, body or None, headers)
            answer = upstream.getresponse()
            self.send_response_only(answer.status)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            while True:
                data = answer.read1(65536)
                if is_watch and relay.fault in ("stall", "cut"):
                    if relay.fault == "stall":
                        self.rfile.read()  # until the webhook gives up
                    self.close_connection = True
                    return
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
                if not data:
                    return

    do_GET = do_POST = do_PATCH = forward

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()


def relaying(plane):
    return running(Relay(plane))
