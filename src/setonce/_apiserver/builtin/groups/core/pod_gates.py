"""Fields of a pod spec that the server drops while their feature gate is off."""

from setonce._apiserver.builtin.rules import Gate, Gates
from setonce._fields.values import Object, without


def _restart_policies(*kept: str) -> Gate:
    def spared(containers: list[Object]) -> list[Object]:
        return [
            each if each.get("restartPolicy") in (None, *kept) else without(each, "restartPolicy")
            for each in containers
        ]

    return Gate("ContainerRestartRules", dropped_since=34, spares=spared)


_CLAIMS = Gate("DynamicResourceAllocation", on_since=34)
_AFFINITY_KEYS = Gate("MatchLabelKeysInPodAffinity", on_since=31)
_CONTAINER = {
    "resizePolicy": Gate("InPlacePodVerticalScaling", on_since=33),
    "restartPolicyRules": Gate("ContainerRestartRules"),
}

POD_SPEC_GATES: Gates = {
    "PodSpec": {
        "containers": _restart_policies(),
        "initContainers": _restart_policies("Always"),
        "hostUsers": Gate("UserNamespacesSupport", on_since=33),
        "hostnameOverride": Gate("HostnameOverride"),
        "resourceClaims": _CLAIMS,
        "resources": Gate("PodLevelResources", on_since=34),
    },
    "PodSecurityContext": {
        "seLinuxChangePolicy": Gate("SELinuxChangePolicy", on_since=33),
        "supplementalGroupsPolicy": Gate("SupplementalGroupsPolicy", on_since=33),
    },
    "PodAffinityTerm": {"matchLabelKeys": _AFFINITY_KEYS, "mismatchLabelKeys": _AFFINITY_KEYS},
    "Container": _CONTAINER,
    "EphemeralContainer": _CONTAINER,
    "EnvVarSource": {"fileKeyRef": Gate("EnvFiles")},
    "Lifecycle": {"stopSignal": Gate("ContainerStopSignals", stand_in="")},
    "ResourceRequirements": {"claims": _CLAIMS},
    "SecurityContext": {"procMount": Gate("ProcMountType", on_since=33, stand_in="Default")},
    "Volume": {"image": Gate("ImageVolume", stand_in={})},
    "VolumeMount": {"recursiveReadOnly": Gate("RecursiveReadOnlyMounts", on_since=31)},
    "VolumeProjection": {
        "clusterTrustBundle": Gate("ClusterTrustBundleProjection"),
        "podCertificate": Gate("PodCertificateRequest"),
    },
}
