"""Find bounds that do not fit their field's format. Newer API servers then reject every value."""

from collections.abc import Iterator

from setonce._apiserver.custom.kind import RANGES_SINCE
from setonce._apiserver.custom.number_formats import bound_out_of_range
from setonce._auditing.results import Fault
from setonce._auditing.subjects import Subject
from setonce._fields.paths import format_path
from setonce._findings import Severity

MEANING = "A minimum or maximum does not fit the field's format, so every value is rejected."


def run(subject: Subject) -> Iterator[Fault]:
    severity: Severity = "error" if subject.cluster.minor >= RANGES_SINCE else "warning"
    for path, node in subject.schema.walk():
        if keyword := bound_out_of_range(node):
            wider = "int64" if node.type == "integer" else "double"
            message = (
                f"{format_path(path)} has the {keyword} {node.raw[keyword]}, which does not fit "
                f"in the format {node.format}, so Kubernetes 1.{RANGES_SINCE} and later reject "
                f"every value; use format: {wider}"
            )
            yield subject.fault("number-range", severity, path, message, keyword)
