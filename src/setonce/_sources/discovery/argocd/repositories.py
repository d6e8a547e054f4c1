"""Get the files of the repository or chart that an Argo CD source names."""

import re

from setonce._sources.discovery.checkout import COMMIT_ID
from setonce._sources.discovery.declared import SiteView
from setonce._sources.fetch.fetcher import GitRef
from setonce._sources.trees.snapshot import Snapshot

_RANGE = re.compile(r"[*^~<>=|]|\d\.[xX]\b")
_VERSION = re.compile(r"v?\d+\.\d+.*")


def own_files(site: SiteView, url: str, revision: str, wanted: str) -> Snapshot | None:
    """Return a source's files if they are in this repository.

    If the source follows a branch, assume that the change will be merged into that branch.
    """
    checkout = site.checkout
    if not checkout.is_at(url, wanted) or _RANGE.search(revision):
        return None
    name = revision.removeprefix("refs/tags/")
    if name not in ("", "HEAD", "main", "master") and not name.startswith("refs/heads/"):
        if pinned := checkout.pinned(name):
            return pinned.with_links_followed
        if name != revision or COMMIT_ID.fullmatch(name) or _VERSION.fullmatch(name):
            return None
    return checkout.files.with_links_followed


def git_files(site: SiteView, url: str, revision: str, wanted: str) -> Snapshot:
    if files := own_files(site, url, revision, wanted):
        return files
    downloads, is_range = site.tools.downloads, bool(_RANGE.search(revision))
    if url.startswith("oci://"):
        key = "semver" if is_range else "digest" if ":" in revision else "tag"
        return downloads.artifact(url, **{key: revision}).with_links_followed
    ref = GitRef(semver=revision) if is_range else GitRef(name=revision)
    return downloads.git(url, ref).with_links_followed


def published_chart(site: SiteView, url: str, name: str, version: str) -> Snapshot:
    """Download a chart. Argo CD takes a URL without a scheme to be an OCI registry."""
    address = url if "://" in url else f"oci://{url}"
    return site.tools.downloads.chart(address, name, version).with_links_followed
