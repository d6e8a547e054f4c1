"""Send many manifests to the real server at once, each of the three ways."""

import json

from setonce._cluster.throwaway.client import wait_until

VERBS = {
    "client": ["apply"],
    "server": ["apply", "--server-side", "--force-conflicts"],
    "replace": ["replace"],
}


def send(kubectl, method, manifests, create=False):
    """The names of the objects that the server took, and what kubectl said of the others."""
    if not manifests:
        return set(), ""
    verb = ["create"] if create and method == "replace" else VERBS[method]
    # Not as a List, which kubectl validates itself and refuses whole.
    items = "\n".join(map(json.dumps, manifests))
    done = kubectl(*verb, "-f", "-", stdin=items)
    return {line.split()[0].rpartition("/")[2] for line in done.stdout.splitlines()}, done.stderr


def update_crd(client, crd, probe):
    """Replace a CRD, and wait until requests are handled by the new one."""
    column = {"name": f"r{client.get(crd).body['metadata']['resourceVersion']}", "type": "string"}
    marked = json.loads(json.dumps(crd))
    for version in marked["spec"]["versions"]:
        version["additionalPrinterColumns"] = [column | {"jsonPath": ".metadata.name"}]
    answer = client.install_crd(marked)
    as_table = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}

    def in_effect():
        table = client.request("GET", client.path_of(probe, named=False), headers=as_table)
        return table.ok and column["name"] in [c["name"] for c in table.body["columnDefinitions"]]

    if answer.ok:
        wait_until(in_effect, "the changed CRD")
    return answer
