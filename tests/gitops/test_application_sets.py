"""The Applications that an ApplicationSet generates."""

import pytest

from setonce._config.config import Config
from setonce._sources.inventory import read_inventory
from tests.gitops.support import ORIGIN, claim, fate, obj, settings
from tests.inputs.support import commit

SET = "bootstrap/set.yaml"
FILES = {
    "apps/Web_App/claim.yaml": claim(),
    "apps/db/a.yaml": settings("a"),
    "apps/.hidden/a.yaml": settings("b"),
    "config/eu/app.json": {"team": {"name": "red"}, "size": 2},
    "config/us/app.json": [{"team": {"name": "blue"}, "size": 3}],
}
LIST = {"list": {"elements": [{"env": "dev", "tier": "a"}, {"env": "prod", "tier": "b"}]}}


def git(**spec):
    return {"git": {"repoURL": ORIGIN, "revision": "HEAD", **spec}}


FOLDERS = git(directories=[{"path": "apps/*"}])


def cluster(name, **labels):
    metadata = {"labels": {"argocd.argoproj.io/secret-type": "cluster", **labels}}
    data = {"name": name, "server": f"https://{name}.example.com"}
    return obj("v1", "Secret", name, "argocd", metadata, stringData=data)


def application_set(
    generators, name, path="apps/Web_App", server="https://kubernetes.default.svc", **spec
):
    inner = {
        "project": "default",
        "source": {"repoURL": ORIGIN, "path": path},
        "destination": {"server": server, "namespace": "shop"},
        "syncPolicy": {"automated": {"prune": True}},
    }
    spec |= {"generators": generators, "template": {"metadata": {"name": name}, "spec": inner}}
    return obj("argoproj.io/v1alpha1", "ApplicationSet", "set", "argocd", spec=spec)


def generated(generator, name, **spec):
    clusters = {"secrets/clusters.yaml": cluster("east", env="prod") + cluster("west")}
    commit(FILES | clusters | {SET: application_set([generator], name, **spec)})
    [unit] = [it for it in read_inventory([], Config(), ["set"], True) if it.is_named]
    return unit.error.message if unit.error else [manifest.name for manifest in unit.manifests]


def merge(*generators):
    return {"merge": {"mergeKeys": ["env"], "generators": list(generators)}}


CASES = [
    (LIST, "{{ env }}", "{{ .env }}", ["dev", "prod"]),
    ({"list": {"elementsYaml": "- a: {b: c}"}}, "{{a.b}}", "{{.a.b}}", ["c"]),
    (LIST | {"selector": {"matchLabels": {"tier": "b"}}}, "{{env}}", "{{.env}}", ["prod"]),
    (
        FOLDERS,
        "{{path[0]}}-{{path.basenameNormalized}}",
        "{{index .path.segments 0}}-{{.path.basename | normalize}}",
        ["apps-web-app", "apps-db"],
    ),
    (
        git(directories=[{"path": "apps/db", "exclude": True}, {"path": "apps/*"}]),
        "{{path.basename}}",
        "{{.path.basename}}",
        ["Web_App"],
    ),
    (
        git(files=[{"path": "config/**/app.json"}]),
        "{{path.basename}}-{{team.name}}-{{size}}",
        "{{.path.basename}}-{{.team.name}}-{{.size}}",
        ["eu-red-2", "us-blue-3"],
    ),
    (
        git(directories=[{"path": "config/e?"}], pathParamPrefix="c", values={"v": "x"}),
        "{{c.path.basename}}{{values.v}}",
        "{{.c.path.basename}}{{.values.v}}",
        ["eux"],
    ),
    ({"clusters": {}}, "{{name}}", "{{.name}}", ["in-cluster", "east", "west"]),
    (
        {"clusters": {"selector": {"matchLabels": {"env": "prod"}}}},
        "{{name}}-{{metadata.labels.env}}",
        "{{.name}}-{{.metadata.labels.env}}",
        ["east-prod"],
    ),
    (
        {"matrix": {"generators": [LIST, git(directories=[{"path": "config/*"}])]}},
        "{{env}}-{{path.basename}}",
        "{{.env}}-{{.path.basename}}",
        ["dev-eu", "dev-us", "prod-eu", "prod-us"],
    ),
    (
        merge(LIST, {"list": {"elements": [{"env": "prod", "tier": "c"}, {"env": "new"}]}}),
        "{{env}}-{{tier}}",
        "{{.env}}-{{.tier}}",
        ["dev-a", "prod-c"],
    ),
]


@pytest.mark.parametrize(("generator", "plain", "go", "expected"), CASES)
def test_both_syntaxes(generator, plain, go, expected):
    assert generated(generator, plain) == expected
    assert generated(generator, go, goTemplate=True) == expected


def test_the_second_generator_of_a_matrix_uses_the_first():
    regions = {"list": {"elements": [{"region": "us"}]}}
    generator = {
        "matrix": {"generators": [regions, git(files=[{"path": "config/{{.region}}/*.json"}])]}
    }
    assert generated(generator, "{{.team.name}}", goTemplate=True) == ["blue"]


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ slugify 12 .text }}", "one-two"),
        ("{{ .text | slugify 12 false }}", "one-two-thre"),
        ('{{ "normalize" | upper }}', "NORMALIZE"),
        ('{{ dig "none" "default" . }}', "default"),
    ],
)
def test_functions(template, expected):
    generator = {"list": {"elements": [{"text": "One two/THREE four"}]}}
    assert generated(generator, template, goTemplate=True) == [expected]


def test_what_cannot_be_generated():
    assert generated(LIST, "{{other}}-{{env}}") == ["{{other}}-dev", "{{other}}-prod"]
    strict = {"goTemplate": True, "goTemplateOptions": ["missingkey=error"]}
    assert "does not provide" in generated(LIST, "{{.other}}", **strict)
    assert "needs a service" in generated({"pullRequest": {}}, "{{number}}")


def test_a_template_patch(change):
    patch = "spec: {source: {path: apps/{{ .folder }} }}"
    old, new = (
        {
            SET: application_set(
                [{"list": {"elements": [{"folder": it}]}}],
                "a",
                goTemplate=True,
                templatePatch=patch,
            )
        }
        for it in ("Web_App", "db")
    )
    assert fate(change(FILES | old, new)) == "removed deleted LOST"


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({}, "removed deleted LOST"),
        ({"preserveResourcesOnDeletion": True}, "removed skipped"),
        ({"applicationsSync": "create-update"}, "removed skipped"),
    ],
)
def test_an_application_that_is_no_longer_generated(change, policy, expected):
    old = FILES | {
        SET: application_set(
            [FOLDERS], "{{path.basenameNormalized}}", "{{path}}", syncPolicy=policy
        )
    }
    assert fate(change(old, {"apps/Web_App/claim.yaml": None})) == expected


@pytest.mark.parametrize(
    ("east", "expected"), [(cluster("east"), "removed deleted LOST"), ("", "removed skipped")]
)
def test_a_cluster_that_is_no_longer_selected(change, east, expected):
    generator = {"clusters": {"selector": {"matchLabels": {"env": "prod"}}}}
    west = cluster("west", env="prod")
    old = {
        SET: application_set([generator], "{{name}}", server="{{server}}"),
        "secrets/all.yaml": cluster("east", env="prod") + west,
    }
    report = change(FILES | old, {"secrets/all.yaml": east + west})
    assert (fate(report, cluster="east"), fate(report, cluster="west")) == (expected, None)


def test_a_generator_that_asks_a_service_leaves_the_others(change):
    old = FILES | {
        SET: application_set([{"pullRequest": {}}, LIST], "{{env}}", server="https://{{env}}")
    }
    report = change(old, {"apps/Web_App/claim.yaml": claim(storage_class="fast")})
    assert fate(report, cluster="dev") == "rejected fails"
