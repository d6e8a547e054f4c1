"""Replace the start of a URL with its mirror, which is another URL or a folder."""

import os
import re
from pathlib import Path

from setonce._config.config import Config
from setonce._config.lookup import repository_root
from setonce._sources.fetch.addresses import FetchError, OnDisk, lies_in


def mirrored(url: str, config: Config) -> str | OnDisk:
    """Replace the longest prefix that has a mirror. A prefix matches only whole path segments."""
    for prefix in sorted(config.mirrors, key=len, reverse=True):
        if (rest := _after(prefix, url)) is None:
            continue
        mirror = config.mirrors[prefix].removeprefix("file://")
        if ".." in re.split(r"[/\\]", rest.lower().replace("%2e", ".")) or "\0" in rest:
            raise FetchError("its URL points outside its mirror")
        if "://" in mirror:
            return f"{mirror.rstrip('/')}/{rest}" if rest else mirror
        return _on_disk(Path(mirror), rest, repository_root(Path(config.folder)))
    return url


def _after(prefix: str, url: str) -> str | None:
    stem = prefix.rstrip("/").removesuffix(".git")
    if not stem or not url.startswith(stem):
        return None
    rest = url[len(stem) :].removeprefix(".git")
    return rest.lstrip("/") if rest[:1] in ("", "/") or stem.endswith(":") else None


def _on_disk(mirror: Path, rest: str, checkout: Path) -> OnDisk:
    is_in_checkout = Path(os.path.normpath(mirror.absolute())).is_relative_to(checkout)
    # A pull request could have replaced the folder with a link.
    if is_in_checkout and not lies_in(mirror, checkout):
        raise FetchError(
            f"the mirror {mirror} links outside the checkout; use the link's target instead"
        )
    return OnDisk(mirror, mirror / rest, is_in_checkout)
