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
  provisional: true
  mode: "644"
  phase: join
/etc/kubernetes/kubelet.conf:
  kind: file
  needs:
    - cluster membership
  provisional: true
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
  provisional: true
  phase: programs
  source:
    name: containerd
    urls: []
    checksumUrls: []
    digestOrigin: the published checksum file
    format: tar
  directory: /usr/local/bin
  method: link
  programs:
    - containerd
    - containerd-shim-runc-v2
    - ctr
/etc/containerd/config.toml:
  kind: file
  needs: []
  provisional: true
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
  provisional: true
  phase: programs
  source:
    name: runc
    urls: []
    checksumUrls: []
    digestOrigin: the published checksum file
    format: file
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
  provisional: true
  phase: programs
  source:
    name: kubelet
    urls: []
    checksumUrls: []
    digestOrigin: the published checksum file
    format: file
  directory: /usr/local/bin
  method: link
  programs:
    - kubelet
/var/lib/kubelet/config.yaml:
  kind: file
  needs: []
  provisional: true
  mode: "600"
  showDiff: true
  phase: kubelet
/var/lib/kubelet/identity.env:
  kind: file
  needs: []
  provisional: true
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
  provisional: true
  mode: "644"
  phase: kubelet
kubelet's self-signed certificate:
  kind: kubelet-self-signed
  needs: []
  provisional: true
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
  provisional: true
  phase: programs
  source:
    name: cni-plugins
    urls: []
    checksumUrls: []
    digestOrigin: the published checksum file
    format: tar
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
  provisional: true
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
  provisional: true
  name: node-1
  image: (known after apply)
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
  provisional: true
  phase: programs
  source:
    name: crictl
    urls: []
    checksumUrls: []
    digestOrigin: the published checksum file
    format: tar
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
