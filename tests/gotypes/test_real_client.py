"""A real Go program adds a finalizer, and a real server judges what it sends."""

import json
import os
import subprocess
from pathlib import Path

from setonce._sources.files import Reader
from tests.support.cli import setonce

CLIENT = """\
package main

import (
	"encoding/json"
	"os"

	v1 "example.com/buckets/api/v1"
)

func main() {
	var bucket v1.Bucket
	if err := json.NewDecoder(os.Stdin).Decode(&bucket); err != nil {
		panic(err)
	}
	bucket.Finalizers = append(bucket.Finalizers, "example.com/cleanup")
	json.NewEncoder(os.Stdout).Encode(bucket)
}
"""
SPECS = [{"zone": ""}, {"encrypted": False}, {"retention": "24h"}]
SPECS += [{"expires": "2030-01-01T12:00:00+02:00"}]


def built_client(project, go):
    (project / "main.go").write_text(CLIENT)
    with (project / "go.mod").open("a") as file:
        file.write(f"replace k8s.io/apimachinery => {Path(__file__).with_name('apimachinery')}\n")
    env = os.environ | {"GOPROXY": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    subprocess.run(
        [Path(go).resolve(), "build", "-buildvcs=false", "-o", "client"],
        cwd=project,
        env=env,
        check=True,
    )
    return project / "client"


def test_the_chosen_comparisons_let_the_client_through(project, client, program):
    go_client, types = built_client(project, program("go")), project / "api/v1/bucket_types.go"

    def accepted(group):
        setonce("audit", "config/crd", "--fix", cwd=project)
        assert setonce("enforce", "--crds", "config/crd", "--write", cwd=project).returncode == 0
        text = next((project / "config/crd/bases").iterdir()).read_text()
        [crd] = Reader().read_text(text.replace("storage.example.com", group), "crd")
        assert client.install_crd(crd.content).ok
        for number, spec in enumerate(SPECS):
            head = {
                "apiVersion": f"{group}/v1",
                "kind": "Bucket",
                "metadata": {"name": f"n{number}"},
            }
            stored = client.create(head | {"spec": spec}).body
            sent = json.loads(subprocess.check_output(go_client, input=json.dumps(stored).encode()))
            assert sent["spec"] != spec
            yield client.replace(sent).ok
        assert not client.replace(sent | {"spec": {"encrypted": True}}).ok

    assert list(accepted("chosen.example.com")) == [True] * 4
    # Without those entries the client is refused wherever verify says that it is.
    for marker in "+setonce:immutable", "+setonce:set-once,why":
        name, _, rest = marker.partition(",")
        strict = ",".join(filter(None, [name, "compare=unordered", rest]))
        types.write_text(types.read_text().replace(marker, strict))
    assert list(accepted("strict.example.com")) == [True, False, False, True]
    report = json.loads(setonce("verify", "--crds", "config/crd", "-o", "json", cwd=project).stdout)
    states = {field["field"]: field["state"] for field in report["fields"]}
    assert states == {
        "spec.encrypted": "failed",
        "spec.retention": "failed",
        "spec.expires": "proved",
    }
