"""`helm upgrade` in Helm 3, which patches client-side, and creates hooks but never updates them."""

from setonce._deployers.helm import Helm


class Helm3(Helm):
    _method = "client"
    _generates_names = False
