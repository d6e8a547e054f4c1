"""Fields of a pod spec that the server drops while their feature gate is off."""

from setonce._apiserver.builtin.rules import Gate, Gates
from setonce._fields.values import Object, without


def _restart_policies(*kept: str) -> Gate:
    def spared(containers: list[Object]) -> list[Object]:
        return [
            each if each.get("restartPolicy") in (None, *kept) else without(each, "restartPolicy")
            for each in containers
        ]

    return Gate("ContainerRestartRules", on_since=35, dropped_since=34, spares=spared)


_CLAIMS = Gate("DynamicResourceAllocation", on_since=34)
_FILE_OWNERS = Gate("AtomicWriteVolumeUserFields")
_AFFINITY_KEYS = Gate("MatchLabelKeysInPodAffinity", on_since=31)
_CONTAINER = {
    "resizePolicy": Gate("InPlacePodVerticalScaling", on_since=33),
    "restartPolicyRules": Gate("ContainerRestartRules", on_since=35),
}

POD_SPEC_GATES: Gates = {
    "PodSpec": {
        "containers": _restart_policies(),
        "initContainers": _restart_policies("Always"),
        "hostUsers": Gate("UserNamespacesSupport", on_since=33),
        "hostnameOverride": Gate("HostnameOverride", on_since=35),
        "evictionResponders": Gate("EvictionRequestAPI"),
        "schedulingGroup": Gate("GenericWorkload"),
        "workloadRef": Gate("GenericWorkload"),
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
    "EnvVarSource": {"fileKeyRef": Gate("EnvFiles", on_since=35)},
    "Lifecycle": {"stopSignal": Gate("ContainerStopSignals", stand_in="")},
    "ResourceRequirements": {"claims": _CLAIMS},
    "SecurityContext": {"procMount": Gate("ProcMountType", on_since=33, stand_in="Default")},
    "Volume": {"image": Gate("ImageVolume", on_since=35, stand_in={})},
    "VolumeMount": {
        "recursiveReadOnly": Gate("RecursiveReadOnlyMounts", on_since=31),
        "bindMountOptions": Gate("VolumeBindMountOptions"),
    },
    "EmptyDirVolumeSource": {"mode": Gate("EmptyDirVolumeMode")},
    "HTTPGetAction": {"protocol": Gate("H2CContainerProbe")},
    "GRPCAction": {"mode": Gate("GRPCContainerProbeTLS")},
    **{
        f"{name}VolumeSource": {"defaultUser": _FILE_OWNERS}
        for name in ("ConfigMap", "DownwardAPI", "Projected", "Secret")
    },
    **{
        f"{name}Projection": {"user": _FILE_OWNERS}
        for name in ("ClusterTrustBundle", "PodCertificate", "ServiceAccountToken")
    },
    "KeyToPath": {"user": _FILE_OWNERS},
    "DownwardAPIVolumeFile": {"user": _FILE_OWNERS},
    "VolumeProjection": {
        "clusterTrustBundle": Gate("ClusterTrustBundleProjection", on_since=37),
        "podCertificate": Gate("PodCertificateRequest", on_since=37),
    },
}
