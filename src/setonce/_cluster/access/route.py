"""The interface that a connection uses to reach the API server."""

import abc
import http.client
from collections.abc import Sequence

# A credential plugin may wait for someone to finish a login in a browser.
LOGIN_SECONDS = 180


class ClusterRoute(abc.ABC):
    server: str
    """The API server's URL, for messages."""
    namespace: str | None
    """The context's namespace, if it names one."""
    prefix: str = ""
    """The prefix for the path of each request."""

    @abc.abstractmethod
    def connect(self, seconds: float) -> http.client.HTTPConnection: ...

    def headers(self) -> Sequence[tuple[str, str]]:
        return ()

    def first_call_seconds(self) -> float:
        """Return the extra time to allow for a login during the first request."""
        return 0

    def forget_credentials(self) -> bool:
        """Discard the credentials after a 401. Return whether another attempt could succeed."""
        return False
