"""The webhook's connection to the API server: the only one in the project that writes."""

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
        """The way through kubectl only reads, and no one would restart it if it stopped."""
        return DirectRoute(kubeconfig, context)

    def apply(self, path: str, obj: Object, manager: str = "setonce") -> Object:
        """A server-side apply: the one way of creating that RBAC can limit to a single name."""
        target = f"{path}?fieldManager={manager}&force=true"
        return self.request("PATCH", target, obj, "application/apply-patch+yaml")

    def apply_over(self, version: str | None, path: str, obj: Object) -> str | None:
        """The new resourceVersion, or None if someone else has written since `version`."""
        condition = {"resourceVersion": version} if version else {}
        conditional = obj | {"metadata": obj["metadata"] | condition}
        try:
            return str(self.apply(path, conditional)["metadata"]["resourceVersion"])
        except ClusterError as error:
            if error.status == HTTPStatus.CONFLICT:
                return None
            raise
