"""`helm upgrade` in Helm 3, which patches client-side and only ever creates a hook."""

from setonce._deployers.helm import Helm


class Helm3(Helm):
    _method = "client"
    _generates_names = False
