"""`setonce cache`."""

import click

from setonce._cli.output import emit
from setonce._sources.fetch.cache import cache_folder, clear_cache


@click.group()
def cache() -> None:
    """Find or clear the cache of charts, repositories and renders."""


@cache.command("dir")
def show_folder() -> int:
    """Print the cache's folder."""
    emit(f"{cache_folder()}\n")
    return 0


@cache.command()
def clear() -> int:
    """Remove everything in the cache."""
    clear_cache()
    return 0
