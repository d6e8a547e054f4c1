# This format is read by both Helm 3 and Helm 4. The setonce command must be on PATH.
name: setonce
version: 0.1.0
usage: Check whether an upgrade will be rejected
description: |-
  Takes the arguments of helm upgrade, and checks that upgrade against the installed release.
  Nothing is changed.
# Helm 3.17 and older reject a platformCommand with args.
command: setonce helm
