"""What a connection needs of a way to the API server."""

import abc
import http.client
from collections.abc import Sequence

# A credential plugin may wait for someone to finish a login in a browser.
LOGIN_SECONDS = 180


class ClusterRoute(abc.ABC):
    server: str
    """The API server's URL, for messages."""
    namespace: str | None
    """That of the context, if it names one."""
    prefix: str = ""
    """What comes before the path of each request."""

    @abc.abstractmethod
    def connect(self, seconds: float) -> http.client.HTTPConnection: ...

    def headers(self) -> Sequence[tuple[str, str]]:
        return ()

    def first_call_seconds(self) -> float:
        """Return the time that a login adds to the first call."""
        return 0

    def forget_credentials(self) -> bool:
        """Act on a 401, and tell whether another attempt could go differently."""
        return False
