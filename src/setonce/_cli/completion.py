"""`setonce completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from setonce._cli.output import emit

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> int:
    """Print the script that completes commands and flags in a shell.

    \b
      bash  eval "$(setonce completion bash)"
      zsh   eval "$(setonce completion zsh)"
      fish  setonce completion fish | source
    """
    emit(_SHELLS[shell](context.find_root().command, {}, "setonce", "_SETONCE_COMPLETE").source())
    return 0
