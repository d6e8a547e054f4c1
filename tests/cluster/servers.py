"""A stand-in for an API server and a proxy in front of it, both on loopback."""

import contextlib
import http.server
import json
import select
import socket
import socketserver
import ssl
import threading


@contextlib.contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Echo(http.server.BaseHTTPRequestHandler):
    """Gives the answers that are queued for a path, and after those says what it was sent."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.paths.append(self.path)
        peer = self.connection.getpeercert() if self.server.tls else None
        seen = {
            name.lower(): self.headers.get_all(name)
            for name in self.headers
            if name.lower().startswith(("authorization", "impersonate"))
        }
        seen |= {"path": self.path} | ({"certificate": True} if peer else {})
        queued = self.server.answers.get(self.path.partition("?")[0])
        status, headers, body = queued.pop(0) if queued else (200, {}, seen)
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
        self.close_connection = self.server.hangs_up

    do_DELETE = do_GET

    def log_message(self, *_):
        pass


def api_server(folder=None):
    """With a folder that holds `server.pem` and `client-ca.crt`, it speaks TLS."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Echo)
    server.paths, server.answers, server.tls, server.hangs_up = [], {}, bool(folder), False
    server.handle_error = lambda *_: None
    if folder:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "server.pem")
        tls.load_verify_locations(folder / "client-ca.crt")
        tls.verify_mode = ssl.CERT_OPTIONAL
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    return running(server)


class Relay(socketserver.StreamRequestHandler):
    """Speaks CONNECT or SOCKS5 with a password, and leads to the stand-in whatever is asked for."""

    def handle(self):
        read = self.rfile.read
        if read(1) == b"\5":
            read(read(1)[0])
            self.wfile.write(b"\5\2")
            login = [read(read(2)[1]), read(read(1)[0])]
            self.wfile.write(b"\1\0")
            read((4 if read(4)[3] == 1 else read(1)[0]) + 2)
            self.wfile.write(b"\5\0\0\1" + bytes(6))
        else:
            lines = iter(self.rfile.readline, b"\r\n")
            login = [line.split()[-1] for line in lines if line.startswith(b"Proxy-Auth")]
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.server.logins.append(login)
        with socket.create_connection(self.server.target) as far, contextlib.suppress(OSError):
            other = {far: self.request, self.request: far}
            while data := (side := select.select(list(other), [], [])[0][0]).recv(65536):
                other[side].sendall(data)


def proxy_to(target):
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay)
    server.daemon_threads, server.target, server.logins = True, target.server_address, []
    return running(server)
