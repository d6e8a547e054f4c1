"""The default name of the policy file. Using it does not need the code that loads a policy."""

CONFIG_FILE = "setonce.yaml"
