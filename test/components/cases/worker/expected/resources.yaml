packages:
  kind: packages
  needs: []
  manager: apt
  wanted: []
  tools:
    mount: mount
    iptables: iptables
  timeoutMs: 600000
  phase: host
/etc/node-agent/facts.env:
  kind: file
  needs: []
  mode: "644"
  phase: host
/etc/network-environment:
  kind: file
  needs: []
  mode: "644"
  phase: host
module overlay:
  kind: module
  needs:
    - packages
  name: overlay
  phase: host
module br_netfilter:
  kind: module
  needs:
    - packages
  name: br_netfilter
  phase: host
module nf_conntrack:
  kind: module
  needs:
    - packages
  name: nf_conntrack
  phase: host
/etc/modules-load.d/node-agent.conf:
  kind: file
  needs: []
  mode: "644"
  phase: host
sysctl net.ipv4.ip_forward:
  kind: sysctl
  needs: []
  key: net/ipv4/ip_forward
  value: "1"
  phase: host
sysctl net.bridge.bridge-nf-call-iptables:
  kind: sysctl
  needs:
    - module overlay
    - module br_netfilter
    - module nf_conntrack
  key: net/bridge/bridge-nf-call-iptables
  value: "1"
  phase: host
sysctl fs.inotify.max_user_instances:
  kind: sysctl
  needs: []
  key: fs/inotify/max_user_instances
  value: "8192"
  floor: true
  phase: host
sysctl fs.inotify.max_user_watches:
  kind: sysctl
  needs: []
  key: fs/inotify/max_user_watches
  value: "1048576"
  floor: true
  phase: host
/etc/sysctl.d/zz-node-agent.conf:
  kind: file
  needs: []
  mode: "644"
  phase: host
/etc/sysctl.d/10-node-agent-limits.conf:
  kind: file
  needs: []
  mode: "644"
  phase: host
swap off:
  kind: swap-off
  needs:
    - packages
  phase: host
cluster membership:
  kind: membership
  needs: []
  leaves:
    paths:
      - /var/lib/kubelet/pki
  name: node-1
  machine:
    id: 0123456789abcdef0123456789abcdef
    addresses:
      - 10.1.0.5
  join:
    endpoint: https://10.1.0.10:6443
    token: abcdef.0123456789abcdef
    ca_hash:
      - sha256:abababababababababababababababababababababababababababababababab
    timeout: 300000
  versions: {}
  phase: join
/etc/kubernetes/pki/ca.crt:
  kind: file
  needs:
    - cluster membership
  mode: "644"
  phase: join
/etc/kubernetes/kubelet.conf:
  kind: file
  needs:
    - cluster membership
  mode: "600"
  showDiff: true
  phase: join
/etc/kubernetes/manifests/.node-agent:
  kind: file
  needs: []
  mode: "644"
  phase: kubelet
artifact containerd:
  kind: artifact
  title: containerd
  needs: []
  phase: programs
  source:
    name: containerd
    urls:
      - https://github.com/containerd/containerd/releases/download/v2.0.11/containerd-2.0.11-linux-amd64.tar.gz
    digest:
      algorithm: sha256
      hex: 249457e108b64f8c44bcf5928acc1d3300253c922414f5a8329a754303019d50
    digestOrigin: the built-in catalog
    format: tar
  version: 2.0.11
  directory: /usr/local/bin
  method: link
  programs:
    - containerd
    - containerd-shim-runc-v2
    - ctr
/etc/containerd/config.toml:
  kind: file
  needs: []
  mode: "644"
  showDiff: true
  phase: runtime
/etc/systemd/system/containerd.service:
  kind: file
  needs: []
  mode: "644"
  phase: runtime
containerd.service:
  kind: unit
  needs:
    - module overlay
    - module br_netfilter
    - module nf_conntrack
    - artifact containerd
    - /etc/containerd/config.toml
    - /etc/systemd/system/containerd.service
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - artifact containerd
    - /etc/containerd/config.toml
    - /etc/systemd/system/containerd.service
  leaves:
    paths:
      - /var/lib/containerd
      - /run/containerd
  name: containerd.service
  phase: runtime
containerd answers:
  kind: health
  needs:
    - containerd.service
  unit: containerd.service
  probe:
    criSocket: /run/containerd/containerd.sock
  timeoutMs: 300000
  phase: runtime
artifact runc:
  kind: artifact
  title: runc
  needs: []
  phase: programs
  source:
    name: runc
    urls:
      - https://github.com/opencontainers/runc/releases/download/v1.3.6/runc.amd64
    digest:
      algorithm: sha256
      hex: 3f3921dbbee7723e9868f97e88e51ffc910206e3ba55646e74d93d24ea76023c
    digestOrigin: the built-in catalog
    format: file
  version: 1.3.6
  directory: /usr/local/bin
  method: link
  programs:
    - runc
/etc/crictl.yaml:
  kind: file
  needs: []
  mode: "644"
  phase: runtime
artifact kubelet:
  kind: artifact
  title: kubelet
  needs: []
  phase: programs
  source:
    name: kubelet
    urls:
      - https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubelet
    digest:
      algorithm: sha256
      hex: 0e759f40bbc717c05227ae3994b77786f58f59ffa0137a34958c6b26fa5bcbbd
    digestOrigin: the built-in catalog
    format: file
  version: 1.34.3
  directory: /usr/local/bin
  method: link
  programs:
    - kubelet
/var/lib/kubelet/config.yaml:
  kind: file
  needs: []
  mode: "600"
  showDiff: true
  phase: kubelet
/var/lib/kubelet/identity.env:
  kind: file
  needs: []
  mode: "644"
  phase: kubelet
/etc/systemd/system/kubelet.service:
  kind: file
  needs: []
  mode: "600"
  showDiff: true
  phase: kubelet
/var/lib/kubelet/registration.env:
  kind: file
  needs: []
  mode: "644"
  phase: kubelet
kubelet's self-signed certificate:
  kind: kubelet-self-signed
  needs: []
  name: node-1
  phase: kubelet
kubelet.service:
  kind: unit
  needs:
    - module overlay
    - module br_netfilter
    - module nf_conntrack
    - /etc/modules-load.d/node-agent.conf
    - sysctl net.ipv4.ip_forward
    - sysctl net.bridge.bridge-nf-call-iptables
    - sysctl fs.inotify.max_user_instances
    - sysctl fs.inotify.max_user_watches
    - /etc/sysctl.d/zz-node-agent.conf
    - /etc/sysctl.d/10-node-agent-limits.conf
    - swap off
    - containerd answers
    - artifact runc
    - /etc/kubernetes/manifests/.node-agent
    - /var/lib/kubelet/registration.env
    - kubelet's self-signed certificate
    - artifact kubelet
    - /var/lib/kubelet/config.yaml
    - /var/lib/kubelet/identity.env
    - /etc/systemd/system/kubelet.service
    - cluster membership
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/kubelet.conf
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - artifact kubelet
    - /var/lib/kubelet/config.yaml
    - /var/lib/kubelet/identity.env
    - /etc/systemd/system/kubelet.service
    - cluster membership
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/kubelet.conf
  leaves:
    paths:
      - /var/lib/kubelet
      - /var/log/pods
      - /var/log/containers
    chainPrefixes:
      - KUBE-
  name: kubelet.service
  phase: kubelet
kubelet answers:
  kind: health
  needs:
    - kubelet.service
  unit: kubelet.service
  probe:
    url: http://127.0.0.1:10248/healthz
  timeoutMs: 300000
  phase: kubelet
artifact cni-plugins:
  kind: artifact
  title: cni-plugins
  needs: []
  phase: programs
  source:
    name: cni-plugins
    urls:
      - https://github.com/containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-amd64-v1.9.1.tgz
    digest:
      algorithm: sha256
      hex: b98f74a0f8522f0a83867178729c1aa70f2158f90c45a2ca8fa791db1c76b303
    digestOrigin: the built-in catalog
    format: tar
  version: 1.9.1
  directory: /opt/cni/bin
  method: fill
  programs: []
  prepareAfter:
    - artifact containerd
    - artifact runc
    - artifact kubelet
node registration:
  kind: registration
  needs:
    - kubelet answers
    - cluster membership
  name: node-1
  labels: {}
  taints: []
  asAdmin: false
  timeoutMs: 300000
  phase: kubelet
/etc/systemd/system/node-agent-report.service:
  kind: file
  needs: []
  mode: "644"
  phase: units
/etc/systemd/system/node-agent-report.timer:
  kind: file
  needs: []
  mode: "644"
  phase: units
node-agent-report.timer:
  kind: unit
  needs:
    - node registration
    - /etc/systemd/system/node-agent-report.service
    - /etc/systemd/system/node-agent-report.timer
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - /etc/systemd/system/node-agent-report.service
    - /etc/systemd/system/node-agent-report.timer
  name: node-agent-report.timer
  phase: units
/etc/systemd/system/node-agent-rollout.service:
  kind: file
  needs: []
  mode: "644"
  phase: units
/etc/systemd/system/node-agent-rollout.timer:
  kind: file
  needs: []
  mode: "644"
  phase: units
node-agent-rollout.timer:
  kind: unit
  needs:
    - node registration
    - /etc/systemd/system/node-agent-rollout.service
    - /etc/systemd/system/node-agent-rollout.timer
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - /etc/systemd/system/node-agent-rollout.service
    - /etc/systemd/system/node-agent-rollout.timer
  name: node-agent-rollout.timer
  phase: units
node is ready:
  kind: readiness
  needs:
    - node registration
    - containerd.service
    - kubelet.service
    - artifact cni-plugins
  name: node-1
  state: ready
  timeoutMs: 300000
a pod starts:
  kind: proof
  needs:
    - node is ready
    - containerd.service
    - kubelet.service
    - artifact cni-plugins
  restartOn:
    - containerd.service
    - kubelet.service
    - artifact cni-plugins
  name: node-1
  image: registry.k8s.io/pause:3.10.1
  manifestPath: /etc/kubernetes/manifests/node-agent-proof.json
  criSocket: /run/containerd/containerd.sock
  maxPods: 110
  units:
    - containerd.service
    - kubelet.service
  network:
    provider: none
    masquerades: true
    runsKubeProxy: false
    dnsAddress: 10.96.0.10
    dnsDomain: cluster.local
  timeoutMs: 300000
uncordon:
  kind: uncordon
  needs:
    - containerd answers
    - kubelet answers
    - node is ready
    - a pod starts
  name: node-1
  asAdmin: false
  timeoutMs: 300000
artifact crictl:
  kind: artifact
  title: crictl
  needs: []
  phase: programs
  source:
    name: crictl
    urls:
      - https://github.com/kubernetes-sigs/cri-tools/releases/download/v1.34.0/crictl-v1.34.0-linux-amd64.tar.gz
    digest:
      algorithm: sha256
      hex: a8ff2a3edb37a98daf3aba7c3b284fe0aa5bff24166d896ab9ef64c8913c9f51
    digestOrigin: the built-in catalog
    format: tar
  version: 1.34.0
  directory: /usr/local/bin
  method: link
  programs:
    - crictl
  prepareAfter:
    - artifact containerd
    - artifact runc
    - artifact kubelet
/etc/systemd/system/kubernetes.target:
  kind: file
  needs: []
  mode: "644"
  phase: units
kubernetes.target:
  kind: unit
  needs:
    - containerd.service
    - kubelet.service
    - node-agent-report.timer
    - node-agent-rollout.timer
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  name: kubernetes.target
  wants:
    - containerd.service
    - kubelet.service
    - node-agent-report.timer
    - node-agent-rollout.timer
  phase: units
systemd daemon-reload:
  kind: daemon-reload
  title: systemd has the units
  needs:
    - /etc/systemd/system/containerd.service
    - /etc/systemd/system/kubelet.service
    - /etc/systemd/system/node-agent-report.service
    - /etc/systemd/system/node-agent-report.timer
    - /etc/systemd/system/node-agent-rollout.service
    - /etc/systemd/system/node-agent-rollout.timer
    - /etc/systemd/system/kubernetes.target
  restartOn:
    - /etc/systemd/system/containerd.service
    - /etc/systemd/system/kubelet.service
    - /etc/systemd/system/node-agent-report.service
    - /etc/systemd/system/node-agent-report.timer
    - /etc/systemd/system/node-agent-rollout.service
    - /etc/systemd/system/node-agent-rollout.timer
    - /etc/systemd/system/kubernetes.target
  enabled:
    - containerd.service
    - kubelet.service
    - node-agent-report.timer
    - node-agent-rollout.timer
    - kubernetes.target
  phase: units
