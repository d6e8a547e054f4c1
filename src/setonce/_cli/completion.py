"""`setonce completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from setonce._cli.output import emit

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
_VARIABLE = "_SETONCE_COMPLETE"
# kubectl passes the words after `setonce`, and reads one candidate from each line.
# If there is none, the shell offers file names.
_FOR_KUBECTL = f"""\
#!/usr/bin/env bash
# Completes `kubectl setonce`. Save it as kubectl_complete-setonce on PATH, and make it executable.
words=$(printf '%q ' setonce "$@")
env COMP_WORDS="$words" COMP_CWORD=$# {_VARIABLE}=bash_complete setonce | sed -n 's/^plain,//p'
"""


@click.command()
@click.argument("shell", type=click.Choice([*_SHELLS, "kubectl"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> int:
    """Print the script that completes commands, flags and finding codes in a shell.

    \b
    Add the line for your shell to its start-up file:
      bash  eval "$(setonce completion bash)"
      zsh   eval "$(setonce completion zsh)"
      fish  setonce completion fish | source

    To complete `kubectl setonce` too, save the script for kubectl as an executable file on PATH
    with the name kubectl_complete-setonce.
    """
    if shell == "kubectl":
        emit(_FOR_KUBECTL)
    else:
        emit(_SHELLS[shell](context.find_root().command, {}, "setonce", _VARIABLE).source())
    return 0
