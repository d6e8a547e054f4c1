"""The `setonce serve` command."""

import logging
import re
from collections.abc import Callable
from typing import Any

import click

from setonce._cli.output import tell
from setonce._errors import InputError
from setonce._policy.file_name import CONFIG_FILE
from setonce._webhook.settings import SERVICE_PORT, WebhookSettings, has_extra

_DEFAULTS = WebhookSettings()
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600}


def _duration(shortest: str, longest: str) -> Callable[[str], int]:
    def duration(value: str) -> int:
        if not re.fullmatch("[0-9]{1,9}[smhd]", value):
            raise click.BadParameter(f"{value!r} is not a whole number followed by s, m, h or d")
        if not _seconds(shortest) <= _seconds(value) <= _seconds(longest):
            raise click.BadParameter(f"{value} is not between {shortest} and {longest}")
        return _seconds(value)

    return duration


def _seconds(duration: str) -> int:
    return int(duration[:-1]) * _SECONDS[duration[-1]]


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Print no traceback, because the text of an error could quote a secret.
        cause = f" ({type(record.exc_info[1]).__name__})" if record.exc_info else ""
        tell(f"setonce: {record.getMessage().strip()}{cause}")


@click.command()
@click.option(
    "--policy", metavar="FILE", default=CONFIG_FILE, show_default=True, help="The policy file."
)
@click.option(
    "--listen",
    metavar="HOST:PORT",
    help="The address to listen on. "
    f"[default: :{SERVICE_PORT}, or with --url, 127.0.0.1 and the port of that URL]",
)
@click.option(
    "--url",
    metavar="URL",
    help="The URL at which the API server reaches the webhook. Required outside a pod.",
)
@click.option(
    "-n",
    "--namespace",
    default=_DEFAULTS.namespace,
    show_default=True,
    help="The namespace of the certificate's Secret. The policy is not enforced in it.",
)
@click.option("--pinned-only", is_flag=True, help="Enforce only the fields with engine: webhook.")
@click.option(
    "--no-cache",
    is_flag=True,
    help="Get each related object from the API server, even with permission to watch its kind.",
)
@click.option(
    "--certificate-lifetime",
    type=_duration("10s", "3650d"),
    default=f"{_DEFAULTS.certificate_lifetime // _SECONDS['d']}d",
    show_default=True,
    help="How long a certificate and its CA are valid. They are renewed after two thirds of it.",
)
@click.option(
    "--shutdown-delay",
    type=_duration("0s", "5m"),
    default=f"{_DEFAULTS.shutdown_delay}s",
    show_default=True,
    help="How long to keep answering after SIGTERM, while traffic moves to other replicas.",
)
def serve(policy: str, **flags: Any) -> int:
    """Enforce a policy as a validating webhook that issues its own certificates.

    It reads the CRDs from the cluster, and writes one Secret and one
    ValidatingWebhookConfiguration there.
    """
    settings = WebhookSettings(**flags)
    if not has_extra():
        raise InputError(
            "serve needs the webhook extra: run pip install '.[webhook]' in a clone of setonce"
        )
    from setonce._webhook.serving import run

    logging.basicConfig(handlers=[_Teller()], level=logging.WARNING)
    logging.getLogger("setonce").setLevel(logging.INFO)
    run(policy, settings)
    return 0
