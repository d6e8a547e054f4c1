"""Fields that the server drops while their feature gate is off, as it is by default."""

from typing import NamedTuple

from setonce._fields.values import ABSENT, Json


class Gate(NamedTuple):
    name: str
    on_since: int | None = None
    """The first release that turns it on by default."""
    stand_in: Json = ABSENT
    """What takes the value's place. A zero lets the parent's defaults drop more along with it."""


_ATTRIBUTES_CLASS = Gate("VolumeAttributesClass", 34)
_CLAIMS = Gate("DynamicResourceAllocation", 34)
_AFFINITY_KEYS = Gate("MatchLabelKeysInPodAffinity", 31)
_CAPACITY = Gate("DRAConsumableCapacity")
_PARTITIONS = Gate("DRAPartitionableDevices")
_TAINTS = Gate("DRADeviceTaints")
_BINDING = Gate("DRADeviceBindingConditions")
_CONTAINER = {
    "resizePolicy": Gate("InPlacePodVerticalScaling", 33),
    "restartPolicyRules": Gate("ContainerRestartRules"),
}

_GATES: dict[str, dict[str, Gate]] = {
    "PodSpec": {
        "hostUsers": Gate("UserNamespacesSupport", 33),
        "hostnameOverride": Gate("HostnameOverride"),
        "resourceClaims": _CLAIMS,
        "resources": Gate("PodLevelResources", 34),
    },
    "PodSecurityContext": {
        "seLinuxChangePolicy": Gate("SELinuxChangePolicy", 33),
        "supplementalGroupsPolicy": Gate("SupplementalGroupsPolicy", 33),
    },
    "PodAffinityTerm": {"matchLabelKeys": _AFFINITY_KEYS, "mismatchLabelKeys": _AFFINITY_KEYS},
    "Container": _CONTAINER,
    "EphemeralContainer": _CONTAINER,
    "EnvVarSource": {"fileKeyRef": Gate("EnvFiles")},
    "Lifecycle": {"stopSignal": Gate("ContainerStopSignals", stand_in="")},
    "ResourceRequirements": {"claims": _CLAIMS},
    "SecurityContext": {"procMount": Gate("ProcMountType", 33, "Default")},
    "Volume": {"image": Gate("ImageVolume", stand_in={})},
    "VolumeMount": {"recursiveReadOnly": Gate("RecursiveReadOnlyMounts", 31)},
    "VolumeProjection": {
        "clusterTrustBundle": Gate("ClusterTrustBundleProjection"),
        "podCertificate": Gate("PodCertificateRequest"),
    },
    "PersistentVolumeClaimSpec": {"volumeAttributesClassName": _ATTRIBUTES_CLASS},
    "ServiceSpec": {"trafficDistribution": Gate("ServiceTrafficDistribution", 31)},
    "RollingUpdateStatefulSetStrategy": {"maxUnavailable": Gate("MaxUnavailableStatefulSet")},
    "JobSpec": {"successPolicy": Gate("JobSuccessPolicy", 31)},
    "HPAScalingRules": {"tolerance": Gate("HPAConfigurableTolerance")},
    "EndpointHints": {"forNodes": Gate("PreferSameTrafficDistribution", 34)},
    "CSIDriverSpec": {"nodeAllocatableUpdatePeriodSeconds": Gate("MutableCSINodeAllocatableCount")},
    "CustomResourceDefinitionVersion": {
        "selectableFields": Gate("CustomResourceFieldSelectors", 31)
    },
    "ExactDeviceRequest": {"capacity": _CAPACITY, "tolerations": _TAINTS},
    "DeviceSubRequest": {"capacity": _CAPACITY, "tolerations": _TAINTS},
    "DeviceConstraint": {"distinctAttribute": _CAPACITY},
    "DeviceCapacity": {"requestPolicy": _CAPACITY},
    "DeviceClassSpec": {"extendedResourceName": Gate("DRAExtendedResource")},
    "ResourceSliceSpec": dict.fromkeys(["perDeviceNodeSelection", "sharedCounters"], _PARTITIONS),
    "Device": {
        **dict.fromkeys(["allNodes", "consumesCounters", "nodeName", "nodeSelector"], _PARTITIONS),
        **dict.fromkeys(["bindingConditions", "bindingFailureConditions", "bindsToNode"], _BINDING),
        "allowMultipleAllocations": _CAPACITY,
        "taints": _TAINTS,
    },
}


def closed_gate(type_name: str, field: str, minor: int) -> Gate | None:
    gate = _GATES.get(type_name, {}).get(field)
    return gate if gate and (gate.on_since is None or minor < gate.on_since) else None
