"""The code that nearly every large check needs, although the model imports it only on first use.

`check` imports this module while other cores parse the files, so that the workers start with
that code and do not each import it.
"""

# ruff: noqa: F401
import setonce._analysis.described
import setonce._apiserver.apply.server_request
import setonce._apiserver.builtin.groups.apps
import setonce._apiserver.builtin.groups.core.configuration
import setonce._apiserver.builtin.groups.core.services
import setonce._apiserver.builtin.kind
import setonce._apiserver.builtin.served
import setonce._apiserver.builtin.validation.kinds.configuration
import setonce._apiserver.builtin.validation.kinds.services
import setonce._apiserver.builtin.validation.kinds.workloads
import setonce._apiserver.custom.kind
import setonce._cel.library.operators
import setonce._checking.allocations
import setonce._checking.deploy.scaling
import setonce._checking.pipeline
