packages:
  kind: packages
  needs: []
  manager: apt
  wanted: []
  tools:
    logrotate: logrotate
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
/etc/docker/daemon.json:
  kind: json-settings
  needs:
    - packages
  path: /etc/docker/daemon.json
  settings:
    exec-opts:
      - native.cgroupdriver=systemd
    live-restore: true
    log-driver: json-file
    log-opts:
      max-size: 50m
      max-file: "5"
    registry-mirrors:
      - https://mirror.example
  checkWith:
    - dockerd
    - --validate
    - --config-file={}
  phase: runtime
/etc/systemd/system/docker.service.d/node-agent.conf:
  kind: file
  needs: []
  mode: "644"
  phase: runtime
docker.service:
  kind: unit
  needs:
    - module overlay
    - module br_netfilter
    - module nf_conntrack
    - flanneld.service
    - /etc/docker/daemon.json
    - /etc/systemd/system/docker.service.d/node-agent.conf
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - /etc/docker/daemon.json
    - /etc/systemd/system/docker.service.d/node-agent.conf
  name: docker.service
  foreign: true
  phase: runtime
artifact cri-dockerd:
  kind: artifact
  title: cri-dockerd
  needs: []
  phase: programs
  source:
    name: cri-dockerd
    urls:
      - https://github.com/Mirantis/cri-dockerd/releases/download/v0.3.26/cri-dockerd-0.3.26.amd64.tgz
    digest:
      algorithm: sha256
      hex: 87f31c964d974cdce9c883c79b69e355c3c323e51d3a7d36cda140e6df7b8d5a
    digestOrigin: the built-in catalog
    format: tar
  version: 0.3.26
  directory: /usr/local/bin
  method: link
  programs:
    - cri-dockerd
/etc/systemd/system/cri-docker.service:
  kind: file
  needs: []
  mode: "644"
  phase: runtime
cri-docker.service:
  kind: unit
  needs:
    - docker.service
    - artifact cri-dockerd
    - /etc/systemd/system/cri-docker.service
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - artifact cri-dockerd
    - /etc/systemd/system/cri-docker.service
  leaves:
    paths:
      - /var/lib/cri-dockerd
  name: cri-docker.service
  phase: runtime
cri-docker answers:
  kind: health
  needs:
    - cri-docker.service
  unit: cri-docker.service
  probe:
    criSocket: /run/cri-dockerd.sock
  timeoutMs: 300000
  phase: runtime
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
/etc/kubernetes/credential-providers.yaml:
  kind: file
  needs: []
  mode: "600"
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
    - cri-docker answers
    - /etc/kubernetes/manifests/.node-agent
    - /var/lib/kubelet/registration.env
    - kubelet's self-signed certificate
    - artifact kubelet
    - /var/lib/kubelet/config.yaml
    - /var/lib/kubelet/identity.env
    - /etc/systemd/system/kubelet.service
    - /etc/kubernetes/credential-providers.yaml
    - cluster membership
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/kubelet.conf
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
    - artifact crictl
    - /etc/systemd/system/kubelet.service.d/limits.conf
  restartOn:
    - artifact kubelet
    - /var/lib/kubelet/config.yaml
    - /var/lib/kubelet/identity.env
    - /etc/systemd/system/kubelet.service
    - /etc/kubernetes/credential-providers.yaml
    - cluster membership
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/kubelet.conf
    - /etc/systemd/system/kubelet.service.d/limits.conf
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
  method: copy
  programs: []
  prepareAfter:
    - artifact cri-dockerd
    - artifact kubelet
    - artifact flanneld
    - artifact crictl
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
artifact flanneld:
  kind: artifact
  title: flanneld
  needs: []
  phase: programs
  source:
    name: flanneld
    urls:
      - https://a.example/flanneld
    digest:
      algorithm: sha256
      hex: abababababababababababababababababababababababababababababababab
    digestOrigin: artifacts.flanneld.sha256
    format: file
  directory: /usr/local/bin
  method: link
  programs:
    - flanneld
artifact flannel:
  kind: artifact
  title: flannel
  needs: []
  phase: programs
  source:
    name: flannel
    urls:
      - https://a.example/flannel
    digest:
      algorithm: sha256
      hex: cdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcd
    digestOrigin: artifacts.flannel.sha256
    format: file
  directory: /opt/cni/bin
  method: copy
  programs:
    - flannel
  prepareAfter:
    - artifact cri-dockerd
    - artifact kubelet
    - artifact flanneld
    - artifact crictl
/etc/systemd/system/flanneld.service:
  kind: file
  needs: []
  mode: "644"
  phase: network
flanneld.service:
  kind: unit
  needs:
    - module overlay
    - module br_netfilter
    - module nf_conntrack
    - artifact flanneld
    - /etc/systemd/system/flanneld.service
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - artifact flanneld
    - /etc/systemd/system/flanneld.service
  leaves:
    links:
      - flannel.1
      - flannel-v6.1
      - flannel-wg
      - cni0
    chainPrefixes:
      - FLANNEL-
      - CNI-
    paths:
      - /var/lib/cni
      - /run/flannel
  name: flanneld.service
  phase: network
/etc/systemd/system/docker.service.d/node-agent-flannel.conf:
  kind: file
  needs: []
  mode: "644"
  phase: network
/etc/cni/net.d/10-flannel.conflist:
  kind: file
  needs:
    - flanneld.service
    - artifact cni-plugins
    - artifact flannel
  mode: "644"
  phase: network
artifact node-problem-detector:
  kind: artifact
  title: node-problem-detector
  needs: []
  phase: programs
  source:
    name: node-problem-detector
    urls:
      - https://github.com/kubernetes/node-problem-detector/releases/download/v1.34.0/node-problem-detector-v1.34.0-linux_amd64.tar.gz
    digest:
      algorithm: sha512
      hex: 3c55ff6ffadd77dbc3df3774d13164587103ca87c8b6914f5c71c87d8f498b78621e0c96538bb3c69f8f1b4194a6da553aa56b1b52001a7d9a67776ac24e80bd
    digestOrigin: the built-in catalog
    format: tar
  version: 1.34.0
  directory: /usr/local/bin
  method: link
  programs:
    - node-problem-detector
  wholeArchive: true
  prepareAfter:
    - artifact cri-dockerd
    - artifact kubelet
    - artifact flanneld
    - artifact crictl
/etc/systemd/system/node-problem-detector.service:
  kind: file
  needs: []
  mode: "644"
  phase: units
node-problem-detector.service:
  kind: unit
  needs:
    - node registration
    - artifact node-problem-detector
    - cluster membership
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/kubelet.conf
    - /etc/systemd/system/node-problem-detector.service
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - artifact node-problem-detector
    - cluster membership
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/kubelet.conf
    - /etc/systemd/system/node-problem-detector.service
  name: node-problem-detector.service
  phase: units
/etc/systemd/system/node-agent-watchdog.service:
  kind: file
  needs: []
  mode: "644"
  phase: units
/etc/systemd/system/node-agent-watchdog.timer:
  kind: file
  needs: []
  mode: "644"
  phase: units
node-agent-watchdog.timer:
  kind: unit
  needs:
    - kubelet answers
    - /etc/systemd/system/node-agent-watchdog.service
    - /etc/systemd/system/node-agent-watchdog.timer
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - /etc/systemd/system/node-agent-watchdog.service
    - /etc/systemd/system/node-agent-watchdog.timer
  name: node-agent-watchdog.timer
  phase: units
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
    - cri-docker.service
    - kubelet.service
    - artifact cni-plugins
    - /etc/cni/net.d/10-flannel.conflist
  name: node-1
  state: ready
  timeoutMs: 300000
a pod starts:
  kind: proof
  needs:
    - node is ready
    - cri-docker.service
    - kubelet.service
    - artifact cni-plugins
    - /etc/cni/net.d/10-flannel.conflist
  restartOn:
    - cri-docker.service
    - kubelet.service
    - artifact cni-plugins
    - /etc/cni/net.d/10-flannel.conflist
  name: node-1
  image: registry.k8s.io/pause:3.10.1
  manifestPath: /etc/kubernetes/manifests/node-agent-proof.json
  criSocket: /run/cri-dockerd.sock
  maxPods: 110
  units:
    - cri-docker.service
    - kubelet.service
  network:
    provider: flannel
    masquerades: true
    runsKubeProxy: false
    dnsAddress: 10.96.0.10
    dnsDomain: cluster.local
  timeoutMs: 300000
uncordon:
  kind: uncordon
  needs:
    - cri-docker answers
    - kubelet answers
    - node is ready
    - a pod starts
  name: node-1
  asAdmin: false
  timeoutMs: 300000
/etc/node-agent/logrotate.conf:
  kind: file
  needs: []
  mode: "644"
  phase: units
/etc/systemd/system/node-agent-logrotate.service:
  kind: file
  needs: []
  mode: "644"
  phase: units
/etc/systemd/system/node-agent-logrotate.timer:
  kind: file
  needs: []
  mode: "644"
  phase: units
node-agent-logrotate.timer:
  kind: unit
  needs:
    - /etc/node-agent/logrotate.conf
    - /etc/systemd/system/node-agent-logrotate.service
    - /etc/systemd/system/node-agent-logrotate.timer
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - /etc/systemd/system/node-agent-logrotate.service
    - /etc/systemd/system/node-agent-logrotate.timer
  name: node-agent-logrotate.timer
  phase: units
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
/etc/systemd/system/kubernetes.target:
  kind: file
  needs: []
  mode: "644"
  phase: units
kubernetes.target:
  kind: unit
  needs:
    - docker.service
    - cri-docker.service
    - kubelet.service
    - flanneld.service
    - node-problem-detector.service
    - node-agent-watchdog.timer
    - node-agent-report.timer
    - node-agent-rollout.timer
    - node-agent-logrotate.timer
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  name: kubernetes.target
  wants:
    - cri-docker.service
    - kubelet.service
    - flanneld.service
    - node-problem-detector.service
    - node-agent-watchdog.timer
    - node-agent-report.timer
    - node-agent-rollout.timer
    - node-agent-logrotate.timer
  phase: units
/etc/systemd/system/kubelet.service.d/limits.conf:
  kind: file
  needs: []
  mode: "644"
  phase: units
systemd daemon-reload:
  kind: daemon-reload
  title: systemd has the units
  needs:
    - /etc/systemd/system/docker.service.d/node-agent.conf
    - /etc/systemd/system/cri-docker.service
    - /etc/systemd/system/kubelet.service
    - /etc/systemd/system/flanneld.service
    - /etc/systemd/system/docker.service.d/node-agent-flannel.conf
    - /etc/systemd/system/node-problem-detector.service
    - /etc/systemd/system/node-agent-watchdog.service
    - /etc/systemd/system/node-agent-watchdog.timer
    - /etc/systemd/system/node-agent-report.service
    - /etc/systemd/system/node-agent-report.timer
    - /etc/systemd/system/node-agent-rollout.service
    - /etc/systemd/system/node-agent-rollout.timer
    - /etc/systemd/system/node-agent-logrotate.service
    - /etc/systemd/system/node-agent-logrotate.timer
    - /etc/systemd/system/kubernetes.target
    - /etc/systemd/system/kubelet.service.d/limits.conf
  restartOn:
    - /etc/systemd/system/docker.service.d/node-agent.conf
    - /etc/systemd/system/cri-docker.service
    - /etc/systemd/system/kubelet.service
    - /etc/systemd/system/flanneld.service
    - /etc/systemd/system/docker.service.d/node-agent-flannel.conf
    - /etc/systemd/system/node-problem-detector.service
    - /etc/systemd/system/node-agent-watchdog.service
    - /etc/systemd/system/node-agent-watchdog.timer
    - /etc/systemd/system/node-agent-report.service
    - /etc/systemd/system/node-agent-report.timer
    - /etc/systemd/system/node-agent-rollout.service
    - /etc/systemd/system/node-agent-rollout.timer
    - /etc/systemd/system/node-agent-logrotate.service
    - /etc/systemd/system/node-agent-logrotate.timer
    - /etc/systemd/system/kubernetes.target
    - /etc/systemd/system/kubelet.service.d/limits.conf
  enabled:
    - cri-docker.service
    - kubelet.service
    - flanneld.service
    - node-problem-detector.service
    - node-agent-watchdog.timer
    - node-agent-report.timer
    - node-agent-rollout.timer
    - node-agent-logrotate.timer
    - kubernetes.target
  phase: units
hook done:
  kind: hook
  needs:
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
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
    - cluster membership
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/kubelet.conf
    - /etc/kubernetes/manifests/.node-agent
    - /etc/docker/daemon.json
    - /etc/systemd/system/docker.service.d/node-agent.conf
    - docker.service
    - artifact cri-dockerd
    - /etc/systemd/system/cri-docker.service
    - cri-docker.service
    - cri-docker answers
    - /etc/crictl.yaml
    - artifact kubelet
    - /var/lib/kubelet/config.yaml
    - /var/lib/kubelet/identity.env
    - /etc/systemd/system/kubelet.service
    - /etc/kubernetes/credential-providers.yaml
    - /var/lib/kubelet/registration.env
    - kubelet's self-signed certificate
    - kubelet.service
    - kubelet answers
    - artifact cni-plugins
    - node registration
    - artifact flanneld
    - artifact flannel
    - /etc/systemd/system/flanneld.service
    - flanneld.service
    - /etc/systemd/system/docker.service.d/node-agent-flannel.conf
    - /etc/cni/net.d/10-flannel.conflist
    - artifact node-problem-detector
    - /etc/systemd/system/node-problem-detector.service
    - node-problem-detector.service
    - /etc/systemd/system/node-agent-watchdog.service
    - /etc/systemd/system/node-agent-watchdog.timer
    - node-agent-watchdog.timer
    - /etc/systemd/system/node-agent-report.service
    - /etc/systemd/system/node-agent-report.timer
    - node-agent-report.timer
    - /etc/systemd/system/node-agent-rollout.service
    - /etc/systemd/system/node-agent-rollout.timer
    - node-agent-rollout.timer
    - node is ready
    - a pod starts
    - uncordon
    - /etc/node-agent/logrotate.conf
    - /etc/systemd/system/node-agent-logrotate.service
    - /etc/systemd/system/node-agent-logrotate.timer
    - node-agent-logrotate.timer
    - artifact crictl
    - /etc/systemd/system/kubernetes.target
    - kubernetes.target
    - /etc/systemd/system/kubelet.service.d/limits.conf
    - systemd daemon-reload
  command:
    - /bin/sh
    - -e
  script: |
    touch /run/done
  env:
    HOME: /root
    PATH: /usr/local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
    NODE_NAME: node-1
    NODE_IP: 10.1.0.5
    NODE_HOSTNAME: node-1
    NODE_CLOUD: none
  always: false
  timeoutMs: 300000
