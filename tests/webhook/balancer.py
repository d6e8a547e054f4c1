"""Stands in for a Service: hands each connection to the next of some loopback ports."""

import contextlib
import itertools
import select
import socket
import socketserver

from setonce._cluster.throwaway.client import wait_until
from tests.cluster.servers import running


class Balancer(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, ports):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.ports = ports
        self.port = self.server_address[1]
        self.open = set()
        self._turns = itertools.count()

    def connect(self):
        turn = next(self._turns) % len(self.ports)
        for port in self.ports[turn:] + self.ports[:turn]:
            with contextlib.suppress(ConnectionRefusedError):
                return socket.create_connection(("127.0.0.1", port))
        raise ConnectionRefusedError

    def hang_up(self):
        """So that the next call has to shake hands anew, with whichever replica is next."""
        connections = list(self.open)
        for connection in connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_WR)
        # Until the caller has closed its end too, it may send its next call into a dead connection.
        wait_until(lambda: self.open.isdisjoint(connections), "the caller to hang up")


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.open.add(self.request)
        with contextlib.suppress(OSError), self.server.connect() as upstream:
            other = {self.request: upstream, upstream: self.request}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
        self.server.open.discard(self.request)


def balancing(ports):
    return running(Balancer(ports))
