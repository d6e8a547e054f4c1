"""Event. Through the core group, the same object can change freely."""

from setonce._apiserver.builtin.rules import Frozen, Rules

KINDS = {
    "Event": Rules(
        frozen=[
            Frozen("action"),
            Frozen("deprecatedCount"),
            Frozen("deprecatedFirstTimestamp"),
            Frozen("deprecatedLastTimestamp"),
            Frozen("deprecatedSource"),
            Frozen("eventTime"),
            Frozen("note"),
            Frozen("reason"),
            Frozen("regarding"),
            Frozen("related"),
            Frozen("reportingController"),
            Frozen("reportingInstance"),
            Frozen("type"),
        ]
    ),
}
