"""Find the version and arguments of a cluster's Flux controllers in the files."""

import re

import msgspec

from setonce._sources.discovery.declared import SiteView
from setonce._sources.discovery.fields import maps_at, text_at, texts_at


class Controller(msgspec.Struct, frozen=True):
    version: tuple[int, int] | None = None
    arguments: str = ""

    def has_gate(self, name: str, default: bool) -> bool:
        setting = re.search(rf"\b{name}=(\w+)", self.arguments)
        return setting[1] == "true" if setting else default


def controller(site: SiteView, name: str) -> Controller:
    """Read a controller's Deployment, which is in the files if the repository is bootstrapped."""
    for deployment in site.all_known("Deployment"):
        containers = maps_at(deployment.content, "spec", "template", "spec", "containers")
        for container in containers if deployment.name == name else ():
            if tag := re.search(rf"/{name}:v?(\d+)\.(\d+)", text_at(container, "image")):
                arguments = " ".join(texts_at(container, "args"))
                return Controller((int(tag[1]), int(tag[2])), arguments)
    return Controller()
