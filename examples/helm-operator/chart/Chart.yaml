apiVersion: v2
name: queue-operator
version: 0.1.0
description: The CRDs of an operator, with the rules that keep their fields from changing
