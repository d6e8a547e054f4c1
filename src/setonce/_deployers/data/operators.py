"""The well-known custom kinds that hold data. Each entry is based on its operator's source."""

from collections.abc import Callable

import msgspec

from setonce._deployers.base import annotation
from setonce._deployers.data.held import RETENTION, maps_in
from setonce._fields.paths import EACH, parse_path, value_at, values_at
from setonce._fields.quantities import parse_quantity
from setonce._fields.values import Json, Object


class DataKind(msgspec.Struct, frozen=True, kw_only=True):
    """What an operator deletes along with an object of this kind."""

    deletes: str = "its claims"
    when: Callable[[Object], bool] = lambda _: True
    by_ownership: bool = False
    """Whether the garbage collector deletes the data, so that orphaning the dependents keeps it."""
    reclaims: bool = True
    """Whether a StorageClass's reclaim policy can retain the data."""


def _is(field: str, value: Json) -> Callable[[Object], bool]:
    return lambda obj: bool(value_at(obj, parse_path(field)) == value)


def _is_not(field: str, value: Json) -> Callable[[Object], bool]:
    return lambda obj: bool(value_at(obj, parse_path(field)) != value)


def _has_finalizer(name: str) -> Callable[[Object], bool]:
    spellings = name, f"percona.com/{name}"
    return lambda obj: any(
        each in spellings for _, each in values_at(obj, ("metadata", "finalizers", EACH))
    )


def _asks_to_delete_claims(obj: Object) -> bool:
    return any(node.get("deleteClaim") is True for _, node in maps_in(obj.get("spec")))


def _has_persistence(obj: Object) -> bool:
    return parse_quantity(value_at(obj, ("spec", "persistence", "storage"), None)) != 0


def _passes_on_delete(obj: Object) -> bool:
    policy = value_at(obj, (*RETENTION, "whenDeleted"))
    return policy == "Delete" and bool(value_at(obj, ("spec", "storage", "volumeClaimTemplate")))


def _is_managed_topic(obj: Object) -> bool:
    return annotation(obj, "strimzi.io/managed") != "false"


def _owner(when: Callable[[Object], bool] = lambda _: True) -> DataKind:
    return DataKind(when=when, by_ownership=True)


def _drops(what: str, when: Callable[[Object], bool]) -> DataKind:
    return DataKind(deletes=what, when=when, reclaims=False)


_UNLESS_RETAINED = _is_not("spec.deletionPolicy", "retain")
_UNLESS_PREVENTED = _is_not("spec.preventDelete", True)

DATA_KINDS = {
    "Cluster.postgresql.cnpg.io": _owner(),
    "Database.postgresql.cnpg.io": _drops(
        "the database", _is("spec.databaseReclaimPolicy", "delete")
    ),
    "PostgresCluster.postgres-operator.crunchydata.com": _owner(),
    "postgresql.acid.zalan.do": DataKind(),
    "MariaDB.k8s.mariadb.com": _owner(_is("spec.storage.pvcRetentionPolicy.whenDeleted", "Delete")),
    "Database.k8s.mariadb.com": _drops("the database", _is_not("spec.cleanupPolicy", "Skip")),
    "PerconaXtraDBCluster.pxc.percona.com": DataKind(when=_has_finalizer("delete-pxc-pvc")),
    "PerconaServerMongoDB.psmdb.percona.com": DataKind(when=_has_finalizer("delete-psmdb-pvc")),
    "Elasticsearch.elasticsearch.k8s.elastic.co": _owner(
        _is_not("spec.volumeClaimDeletePolicy", "DeleteOnScaledownOnly")
    ),
    "Prometheus.monitoring.coreos.com": _owner(_passes_on_delete),
    "Alertmanager.monitoring.coreos.com": _owner(_passes_on_delete),
    "Kafka.kafka.strimzi.io": _owner(_asks_to_delete_claims),
    "KafkaNodePool.kafka.strimzi.io": _owner(_asks_to_delete_claims),
    "KafkaTopic.kafka.strimzi.io": _drops("the topic and its messages", _is_managed_topic),
    "RabbitmqCluster.rabbitmq.com": _owner(_has_persistence),
    "Queue.rabbitmq.com": _drops("the queue and its messages", _UNLESS_RETAINED),
    "Vhost.rabbitmq.com": _drops("the virtual host and its queues", _UNLESS_RETAINED),
    "Stream.jetstream.nats.io": _drops("the stream and its messages", _UNLESS_PREVENTED),
    "KeyValue.jetstream.nats.io": _drops("the bucket and its keys", _UNLESS_PREVENTED),
    "ObjectStore.jetstream.nats.io": _drops("the bucket and its objects", _UNLESS_PREVENTED),
    "ObjectBucketClaim.objectbucket.io": DataKind(deletes="the bucket and its objects"),
}
