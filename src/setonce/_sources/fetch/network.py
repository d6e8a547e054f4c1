"""Decide which hosts may be contacted, and run git and helm with limits on size and time."""

import fnmatch
import ipaddress
import re
import socket
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from setonce._config.config import Config
from setonce._sources.fetch.addresses import Address, FetchError
from setonce._system.programs import CannotRunError, ProgramError, run

MAX_DOWNLOAD_BYTES = 256 * 2**20
_MAX_MEMORY_BYTES = 2**30
_SILENCE_SECONDS = 10
_LONGEST_REASON = 200
# This sets the limits and then execs the program. subprocess's preexec_fn is unsafe with threads.
_LIMITED = """
import os, resource, signal, sys
for limit, size in zip((resource.RLIMIT_FSIZE, resource.RLIMIT_DATA), sys.argv[1:3]):
    try: resource.setrlimit(limit, (int(size), int(size)))
    except ValueError: pass  # it is lower already
os.execv(sys.argv[3], sys.argv[3:])
"""
_TOO_LARGE = re.compile(r"(?i)file too large|out of memory|cannot allocate memory")
_NO_CONNECTION = re.compile(
    r"(?i)could not resolve (?:host|proxy)|(?:failed|unable) to connect|connect to host"
    r"|unable to look up|connect tunnel failed|from proxy after connect"
)


def too_large(limit: int) -> FetchError:
    return FetchError(f"it is over the limit of {limit // 2**20} MiB")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_link_local(host: str) -> bool:
    """Tell whether a host resolves to a link-local address.

    Cloud providers serve a machine's credentials at such an address, over plain HTTP.
    """
    try:
        found = [ipaddress.ip_address(entry[4][0]) for entry in socket.getaddrinfo(host, None)]
    except (OSError, ValueError):
        return False
    return any((getattr(ip, "ipv4_mapped", None) or ip).is_link_local for ip in found)


class Network:
    """Controls access to hosts. It remembers those that did not answer, and does not retry them."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._unreachable: dict[tuple[str, int], str] = {}
        self.is_restricted = bool(config.allow_hosts)
        self.seconds = config.timeout
        self.patience = min(config.timeout, _SILENCE_SECONDS)
        """How many seconds to wait for a silent host."""

    def admit(self, address: Address) -> None:
        """Raise FetchError unless the address may be contacted."""
        if self._config.offline:
            raise FetchError("it is not in the cache, and --offline does not allow downloads")
        names = address.host, f"{address.host}:{address.port}"
        allowed = [pattern.lower() for pattern in self._config.allow_hosts]
        if allowed and not any(fnmatch.fnmatchcase(n, p) for n in names for p in allowed):
            raise FetchError(f"--allow-host does not list {address.host}")
        if reason := self._unreachable.get((address.host, address.port)):
            raise FetchError(reason)
        if not allowed and address.scheme == "http" and _is_link_local(address.host):
            raise FetchError(
                "it is at a link-local address, which is blocked unless --allow-host lists it"
            )

    def give_up_on(self, address: Address, cause: str) -> NoReturn:
        reason = f"{address.host} cannot be reached ({cause})"
        self._unreachable[address.host, address.port] = reason
        raise FetchError(reason) from None

    def run(
        self,
        command: Sequence[str],
        doing: str,
        env: Mapping[str, str],
        *,
        contacts: Address | None,
        is_greeting: bool = False,
        with_errors: bool = False,
    ) -> bytes:
        """Run git or helm. `is_greeting` marks a request that a working host answers at once."""
        if contacts:
            self.admit(contacts)
        limits = str(MAX_DOWNLOAD_BYTES), str(_MAX_MEMORY_BYTES)
        limited = [sys.executable, "-I", "-S", "-c", _LIMITED, *limits, *command]
        # Without this, a credential helper written in .NET maps a file that is over the size limit.
        env = {"DOTNET_EnableWriteXorExecute": "0", **env}
        seconds = self.patience if contacts and is_greeting else self.seconds
        try:
            return run(limited, doing, seconds, env=env, detached=True, with_errors=with_errors)
        except CannotRunError as error:
            if contacts and is_greeting:
                self.give_up_on(contacts, f"no answer in {seconds} s")
            raise FetchError(error.message) from None
        except ProgramError as error:
            if _TOO_LARGE.search(error.message):
                raise too_large(MAX_DOWNLOAD_BYTES) from None
            if contacts and (found := _NO_CONNECTION.search(error.message)):
                self.give_up_on(contacts, found[0].lower())
            said = re.sub(r"\b(?:fatal|[Ee]rror): ", "", error.message)
            raise FetchError(said.partition("\n")[0][:_LONGEST_REASON].rstrip(". ")) from None
