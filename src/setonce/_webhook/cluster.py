"""The webhook's connection to the API server. No other connection writes to a user's cluster."""

from http import HTTPStatus

from setonce._cluster.access.direct import DirectRoute
from setonce._cluster.access.route import ClusterRoute
from setonce._cluster.connection import ClusterError, Connection
from setonce._fields.values import Object

# An attempt and its retry must fit in the time that the API server gives a webhook.
_TIMEOUT_SECONDS = 4


class WebhookClient(Connection):
    _retries, _longest_pause = 1, 1

    def __init__(self) -> None:
        super().__init__(_TIMEOUT_SECONDS)

    def _find_route(self, kubeconfig: str | None, context: str | None) -> ClusterRoute:
        """Connect directly. `kubectl proxy` is run read-only, and would not be restarted."""
        return DirectRoute(kubeconfig, context)

    def apply(self, path: str, obj: Object, manager: str = "setonce") -> Object:
        """Use server-side apply, the only way to create an object that RBAC can limit by name."""
        target = f"{path}?fieldManager={manager}&force=true"
        return self.request("PATCH", target, obj, "application/apply-patch+yaml")

    def apply_over(self, version: str | None, path: str, obj: Object) -> str | None:
        """Apply, and return the new resourceVersion, or None if `version` is out of date."""
        condition = {"resourceVersion": version} if version else {}
        conditional = obj | {"metadata": obj["metadata"] | condition}
        try:
            return str(self.apply(path, conditional)["metadata"]["resourceVersion"])
        except ClusterError as error:
            if error.status == HTTPStatus.CONFLICT:
                return None
            raise
