- weight: 16
  consults: ServiceCIDR
  manifest:
    apiVersion: v1
    kind: Service
    spec: {selector: {app: web}, ports: [{name: http, port: 80}]}
  variants:
  - {spec.clusterIP: None}
  - {spec.clusterIP: None, spec.clusterIPs: [None]}
  - {spec.clusterIP: None, spec.selector: null}
  - {spec.clusterIP: None, spec.selector: null, spec.ipFamilies: [IPv6], spec.ipFamilyPolicy: SingleStack}
  - {spec.clusterIP: None, spec.selector: null, spec.ipFamilies: [IPv4, IPv6]}
  - {spec.clusterIP: 10.96.0.1SLOT}
  - {spec.clusterIP: 10.96.0.2SLOT, spec.clusterIPs: [10.96.0.2SLOT]}
  - {spec.clusterIP: ""}
  - {spec.ipFamilies: [IPv4]}
  - {spec.ipFamilyPolicy: SingleStack}
  - {spec.ipFamilyPolicy: PreferDualStack}
  - {spec.type: NodePort}
  - {spec.type: NodePort, "spec.ports[0].nodePort": 30001}
  - {spec.type: LoadBalancer}
  - {spec.type: LoadBalancer, spec.loadBalancerClass: example.com/first}
  - {spec.type: LoadBalancer, spec.allocateLoadBalancerNodePorts: false}
  - {spec.type: LoadBalancer, spec.externalTrafficPolicy: Local}
  - {spec.type: LoadBalancer, spec.externalTrafficPolicy: Local, spec.healthCheckNodePort: 30002}
  - {spec: {type: ExternalName, externalName: db.example.com}}
  - {spec.externalIPs: [192.0.2.9]}
  - {spec.sessionAffinity: ClientIP}
  - {spec.trafficDistribution: PreferClose}
  - {spec.ports: [{port: 80}]}
  - {spec.ports: [{name: http, port: 8080}, {name: https, port: 443, targetPort: tls}]}
  - {spec.ports: [{name: dns, port: 53, protocol: UDP}]}
  - {spec.ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53}]}
  - {spec.ports: [{name: dns-tcp, port: 53}, {name: http, port: 80}, {name: dns, port: 53, protocol: UDP}]}

- weight: 4
  manifest:
    apiVersion: v1
    kind: Service
    spec:
      type: LoadBalancer
      loadBalancerClass: example.com/first
      externalTrafficPolicy: Local
      healthCheckNodePort: 30003
      ports: [{name: http, port: 80, nodePort: 30004}, {name: https, port: 443}]
  variants:
  - {spec.type: NodePort, spec.loadBalancerClass: null, spec.healthCheckNodePort: null}
  - {spec.externalTrafficPolicy: Cluster, spec.healthCheckNodePort: null}
  - {spec.loadBalancerSourceRanges: [192.0.2.0/24]}
  - {spec.ports: [{name: http, port: 80}, {name: https, port: 443, nodePort: 30004}]}
  - {spec.ports: [{name: https, port: 80}, {name: http, port: 8080}]}

- manifest: {apiVersion: v1, kind: Endpoints, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}

- manifest: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, endpoints: [{addresses: [192.0.2.1]}], ports: [{port: 80}]}
  variants:
  - {addressType: FQDN, endpoints: [{addresses: [db.example.com]}]}
  - {"endpoints[0].hints": {forNodes: [{name: first}]}}

- manifest:
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
  variants:
  - {spec.defaultBackend.service.port: {name: http}}
  - {spec.defaultBackend: {resource: {kind: Bucket, name: assets}}}
  - {spec.ingressClassName: first}

- weight: 2
  manifest: {apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/ingress}}
  variants:
  - {spec.parameters: {kind: Settings, name: first}}
  - {spec.parameters: {kind: Settings, name: first, scope: Namespace, namespace: edge}}

- manifest: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}]}}
  variants:
  - {spec.egress: [{to: [{ipBlock: {cidr: 192.0.2.0/24}}]}]}

- manifest:
    apiVersion: networking.k8s.io/v1
    kind: IPAddress
    metadata: {name: 192.0.2.SLOT}
    spec: {parentRef: {group: example.com, resource: gateways, name: edge}}

- manifest: {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, spec: {cidrs: [10.200.SLOT.0/24]}}
  variants:
  - {spec.cidrs: [10.200.SLOT.0/24, "fd00:SLOT::/112"]}
  - {spec.cidrs: ["fd00:SLOT::/112"]}
