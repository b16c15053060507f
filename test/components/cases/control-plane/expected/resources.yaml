packages:
  kind: packages
  needs: []
  manager: apt
  wanted: []
  tools:
    useradd: passwd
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
the control plane's certificates:
  kind: pki-check
  needs:
    - etcd's certificates
  subjects:
    - kind: authority
      id: /etc/kubernetes/pki/ca.crt
      needs:
        - the control plane's certificates
      certPath: /etc/kubernetes/pki/ca.crt
      keyPath: /etc/kubernetes/pki/ca.key
      setting: pki.ca
      generate:
        etcdDataDir: /var/lib/etcd
        commonName: kubernetes
        keyType: p256
    - kind: authority
      id: /etc/kubernetes/pki/front-proxy-ca.crt
      needs:
        - the control plane's certificates
      certPath: /etc/kubernetes/pki/front-proxy-ca.crt
      keyPath: /etc/kubernetes/pki/front-proxy-ca.key
      setting: pki.front_proxy_ca
      generate:
        etcdDataDir: /var/lib/etcd
        commonName: front-proxy-ca
        keyType: p256
    - kind: service-account-key
      id: /etc/kubernetes/pki/sa.key
      needs:
        - the control plane's certificates
      keyPath: /etc/kubernetes/pki/sa.key
      publicKeyPath: /etc/kubernetes/pki/sa.pub
      keyType: p256
      etcdDataDir: /var/lib/etcd
    - kind: encryption-config
      id: /etc/kubernetes/pki/encryption.yaml
      needs:
        - the control plane's certificates
      path: /etc/kubernetes/pki/encryption.yaml
      node: node-1
      kubeconfigs:
        - /etc/kubernetes/super-admin.conf
        - /etc/kubernetes/admin.conf
      etcdDataDir: /var/lib/etcd
    - kind: certificate
      id: /etc/kubernetes/pki/apiserver.crt
      needs:
        - /etc/kubernetes/pki/ca.crt
      certPath: /etc/kubernetes/pki/apiserver.crt
      keyPath: /etc/kubernetes/pki/apiserver.key
      issuer:
        certPath: /etc/kubernetes/pki/ca.crt
        keyPath: /etc/kubernetes/pki/ca.key
        setting: pki.ca
      keyType: p256
      profile:
        commonName: kube-apiserver
        usages:
          - server
        names:
          - kubernetes
          - kubernetes.default
          - kubernetes.default.svc
          - kubernetes.default.svc.cluster.local
          - 10.96.0.1
          - node-1
          - 10.1.0.5
      required:
        names:
          - kubernetes
          - kubernetes.default
          - kubernetes.default.svc
          - kubernetes.default.svc.cluster.local
          - 10.96.0.1
          - node-1
          - 10.1.0.5
        usages:
          - server
      setting: pki.certificates.apiserver
    - kind: certificate
      id: /etc/kubernetes/pki/apiserver-kubelet-client.crt
      needs:
        - /etc/kubernetes/pki/ca.crt
      certPath: /etc/kubernetes/pki/apiserver-kubelet-client.crt
      keyPath: /etc/kubernetes/pki/apiserver-kubelet-client.key
      issuer:
        certPath: /etc/kubernetes/pki/ca.crt
        keyPath: /etc/kubernetes/pki/ca.key
        setting: pki.ca
      keyType: p256
      profile:
        commonName: kube-apiserver-kubelet-client
        usages:
          - client
        names: []
      required:
        usages:
          - client
        names: []
      setting: pki.certificates.apiserver-kubelet-client
      withoutGroups: true
    - kind: certificate
      id: /etc/kubernetes/pki/front-proxy-client.crt
      needs:
        - /etc/kubernetes/pki/front-proxy-ca.crt
      certPath: /etc/kubernetes/pki/front-proxy-client.crt
      keyPath: /etc/kubernetes/pki/front-proxy-client.key
      issuer:
        certPath: /etc/kubernetes/pki/front-proxy-ca.crt
        keyPath: /etc/kubernetes/pki/front-proxy-ca.key
        setting: pki.front_proxy_ca
      keyType: p256
      profile:
        commonName: front-proxy-client
        usages:
          - client
        names: []
      required:
        commonName: front-proxy-client
        usages:
          - client
        names: []
      setting: pki.certificates.front-proxy-client
    - kind: certificate
      id: /etc/kubernetes/pki/apiserver-etcd-client.crt
      needs:
        - /etc/kubernetes/pki/etcd/ca.crt
      certPath: /etc/kubernetes/pki/apiserver-etcd-client.crt
      keyPath: /etc/kubernetes/pki/apiserver-etcd-client.key
      issuer:
        certPath: /etc/kubernetes/pki/etcd/ca.crt
        keyPath: /etc/kubernetes/pki/etcd/ca.key
        setting: pki.etcd_ca
      keyType: p256
      profile:
        commonName: kube-apiserver-etcd-client
        usages:
          - client
        names: []
      required:
        usages:
          - client
        names: []
      setting: pki.certificates.apiserver-etcd-client
    - kind: kubeconfig
      id: /etc/kubernetes/admin.conf
      needs:
        - /etc/kubernetes/pki/ca.crt
      issuer:
        certPath: /etc/kubernetes/pki/ca.crt
        keyPath: /etc/kubernetes/pki/ca.key
        setting: pki.ca
      keyType: p256
      profile:
        commonName: kubernetes-admin
        usages:
          - client
        organization: kubeadm:cluster-admins
        names: []
      required:
        usages:
          - client
        names: []
      setting: pki.certificates.admin
      path: /etc/kubernetes/admin.conf
      server: https://10.1.0.5:6443
      optional: false
    - kind: kubeconfig
      id: /etc/kubernetes/super-admin.conf
      needs:
        - /etc/kubernetes/pki/ca.crt
      issuer:
        certPath: /etc/kubernetes/pki/ca.crt
        keyPath: /etc/kubernetes/pki/ca.key
        setting: pki.ca
      keyType: p256
      profile:
        commonName: kubernetes-super-admin
        usages:
          - client
        organization: system:masters
        names: []
      required:
        organization: system:masters
        usages:
          - client
        names: []
      setting: pki.certificates.super-admin
      path: /etc/kubernetes/super-admin.conf
      server: https://10.1.0.5:6443
      optional: true
    - kind: kubeconfig
      id: /etc/kubernetes/controller-manager.conf
      needs:
        - /etc/kubernetes/pki/ca.crt
      issuer:
        certPath: /etc/kubernetes/pki/ca.crt
        keyPath: /etc/kubernetes/pki/ca.key
        setting: pki.ca
      keyType: p256
      profile:
        commonName: system:kube-controller-manager
        usages:
          - client
        names: []
      required:
        commonName: system:kube-controller-manager
        usages:
          - client
        names: []
      setting: pki.certificates.controller-manager
      path: /etc/kubernetes/controller-manager.conf
      server: https://10.1.0.5:6443
    - kind: kubeconfig
      id: /etc/kubernetes/scheduler.conf
      needs:
        - /etc/kubernetes/pki/ca.crt
      issuer:
        certPath: /etc/kubernetes/pki/ca.crt
        keyPath: /etc/kubernetes/pki/ca.key
        setting: pki.ca
      keyType: p256
      profile:
        commonName: system:kube-scheduler
        usages:
          - client
        names: []
      required:
        commonName: system:kube-scheduler
        usages:
          - client
        names: []
      setting: pki.certificates.scheduler
      path: /etc/kubernetes/scheduler.conf
      server: https://10.1.0.5:6443
    - kind: kubelet-certificate
      id: /var/lib/kubelet/pki/kubelet-client-current.pem
      needs:
        - /etc/kubernetes/pki/ca.crt
      leaves:
        paths:
          - /var/lib/kubelet/pki
      issuer:
        certPath: /etc/kubernetes/pki/ca.crt
        keyPath: /etc/kubernetes/pki/ca.key
        setting: pki.ca
      keyType: p256
      profile:
        commonName: system:node:node-1
        usages:
          - client
        organization: system:nodes
        names: []
      required:
        commonName: system:node:node-1
        organization: system:nodes
        usages:
          - client
        names: []
      setting: pki.certificates.kubelet
      path: /var/lib/kubelet/pki/kubelet-client-current.pem
    - kind: certificate
      id: /etc/kubernetes/pki/kubelet-serving.crt
      needs:
        - /etc/kubernetes/pki/ca.crt
      certPath: /etc/kubernetes/pki/kubelet-serving.crt
      keyPath: /etc/kubernetes/pki/kubelet-serving.key
      issuer:
        certPath: /etc/kubernetes/pki/ca.crt
        keyPath: /etc/kubernetes/pki/ca.key
        setting: pki.ca
      keyType: p256
      profile:
        commonName: system:node:node-1
        usages:
          - server
        names:
          - node-1
          - 10.1.0.5
      required:
        names:
          - node-1
          - 10.1.0.5
        usages:
          - server
    - kind: kubeconfig
      id: /etc/kubernetes/node-agent-controller.conf
      needs:
        - /etc/kubernetes/pki/ca.crt
      issuer:
        certPath: /etc/kubernetes/pki/ca.crt
        keyPath: /etc/kubernetes/pki/ca.key
        setting: pki.ca
      keyType: p256
      profile:
        commonName: node-agent-controller
        usages:
          - client
        names: []
      required:
        commonName: node-agent-controller
        usages:
          - client
        names: []
      path: /etc/kubernetes/node-agent-controller.conf
      server: https://10.1.0.5:6443
  phase: control-plane
/etc/kubernetes/pki/ca.crt:
  kind: authority
  needs:
    - the control plane's certificates
  certPath: /etc/kubernetes/pki/ca.crt
  keyPath: /etc/kubernetes/pki/ca.key
  setting: pki.ca
  generate:
    etcdDataDir: /var/lib/etcd
    commonName: kubernetes
    keyType: p256
  phase: control-plane
/etc/kubernetes/pki/front-proxy-ca.crt:
  kind: authority
  needs:
    - the control plane's certificates
  certPath: /etc/kubernetes/pki/front-proxy-ca.crt
  keyPath: /etc/kubernetes/pki/front-proxy-ca.key
  setting: pki.front_proxy_ca
  generate:
    etcdDataDir: /var/lib/etcd
    commonName: front-proxy-ca
    keyType: p256
  phase: control-plane
/etc/kubernetes/pki/sa.key:
  kind: service-account-key
  needs:
    - the control plane's certificates
  keyPath: /etc/kubernetes/pki/sa.key
  publicKeyPath: /etc/kubernetes/pki/sa.pub
  keyType: p256
  etcdDataDir: /var/lib/etcd
  phase: control-plane
/etc/kubernetes/pki/encryption.yaml:
  kind: encryption-config
  needs:
    - the control plane's certificates
  path: /etc/kubernetes/pki/encryption.yaml
  node: node-1
  kubeconfigs:
    - /etc/kubernetes/super-admin.conf
    - /etc/kubernetes/admin.conf
  etcdDataDir: /var/lib/etcd
  phase: control-plane
/etc/kubernetes/pki/apiserver.crt:
  kind: certificate
  needs:
    - /etc/kubernetes/pki/ca.crt
  certPath: /etc/kubernetes/pki/apiserver.crt
  keyPath: /etc/kubernetes/pki/apiserver.key
  issuer:
    certPath: /etc/kubernetes/pki/ca.crt
    keyPath: /etc/kubernetes/pki/ca.key
    setting: pki.ca
  keyType: p256
  profile:
    commonName: kube-apiserver
    usages:
      - server
    names:
      - kubernetes
      - kubernetes.default
      - kubernetes.default.svc
      - kubernetes.default.svc.cluster.local
      - 10.96.0.1
      - node-1
      - 10.1.0.5
  required:
    names:
      - kubernetes
      - kubernetes.default
      - kubernetes.default.svc
      - kubernetes.default.svc.cluster.local
      - 10.96.0.1
      - node-1
      - 10.1.0.5
    usages:
      - server
  setting: pki.certificates.apiserver
  phase: control-plane
/etc/kubernetes/pki/apiserver-kubelet-client.crt:
  kind: certificate
  needs:
    - /etc/kubernetes/pki/ca.crt
  certPath: /etc/kubernetes/pki/apiserver-kubelet-client.crt
  keyPath: /etc/kubernetes/pki/apiserver-kubelet-client.key
  issuer:
    certPath: /etc/kubernetes/pki/ca.crt
    keyPath: /etc/kubernetes/pki/ca.key
    setting: pki.ca
  keyType: p256
  profile:
    commonName: kube-apiserver-kubelet-client
    usages:
      - client
    names: []
  required:
    usages:
      - client
    names: []
  setting: pki.certificates.apiserver-kubelet-client
  withoutGroups: true
  phase: control-plane
/etc/kubernetes/pki/front-proxy-client.crt:
  kind: certificate
  needs:
    - /etc/kubernetes/pki/front-proxy-ca.crt
  certPath: /etc/kubernetes/pki/front-proxy-client.crt
  keyPath: /etc/kubernetes/pki/front-proxy-client.key
  issuer:
    certPath: /etc/kubernetes/pki/front-proxy-ca.crt
    keyPath: /etc/kubernetes/pki/front-proxy-ca.key
    setting: pki.front_proxy_ca
  keyType: p256
  profile:
    commonName: front-proxy-client
    usages:
      - client
    names: []
  required:
    commonName: front-proxy-client
    usages:
      - client
    names: []
  setting: pki.certificates.front-proxy-client
  phase: control-plane
/etc/kubernetes/pki/apiserver-etcd-client.crt:
  kind: certificate
  needs:
    - /etc/kubernetes/pki/etcd/ca.crt
  certPath: /etc/kubernetes/pki/apiserver-etcd-client.crt
  keyPath: /etc/kubernetes/pki/apiserver-etcd-client.key
  issuer:
    certPath: /etc/kubernetes/pki/etcd/ca.crt
    keyPath: /etc/kubernetes/pki/etcd/ca.key
    setting: pki.etcd_ca
  keyType: p256
  profile:
    commonName: kube-apiserver-etcd-client
    usages:
      - client
    names: []
  required:
    usages:
      - client
    names: []
  setting: pki.certificates.apiserver-etcd-client
  phase: control-plane
/etc/kubernetes/admin.conf:
  kind: kubeconfig
  needs:
    - /etc/kubernetes/pki/ca.crt
  issuer:
    certPath: /etc/kubernetes/pki/ca.crt
    keyPath: /etc/kubernetes/pki/ca.key
    setting: pki.ca
  keyType: p256
  profile:
    commonName: kubernetes-admin
    usages:
      - client
    organization: kubeadm:cluster-admins
    names: []
  required:
    usages:
      - client
    names: []
  setting: pki.certificates.admin
  path: /etc/kubernetes/admin.conf
  server: https://10.1.0.5:6443
  optional: false
  phase: control-plane
/etc/kubernetes/super-admin.conf:
  kind: kubeconfig
  needs:
    - /etc/kubernetes/pki/ca.crt
  issuer:
    certPath: /etc/kubernetes/pki/ca.crt
    keyPath: /etc/kubernetes/pki/ca.key
    setting: pki.ca
  keyType: p256
  profile:
    commonName: kubernetes-super-admin
    usages:
      - client
    organization: system:masters
    names: []
  required:
    organization: system:masters
    usages:
      - client
    names: []
  setting: pki.certificates.super-admin
  path: /etc/kubernetes/super-admin.conf
  server: https://10.1.0.5:6443
  optional: true
  phase: control-plane
/etc/kubernetes/controller-manager.conf:
  kind: kubeconfig
  needs:
    - /etc/kubernetes/pki/ca.crt
  issuer:
    certPath: /etc/kubernetes/pki/ca.crt
    keyPath: /etc/kubernetes/pki/ca.key
    setting: pki.ca
  keyType: p256
  profile:
    commonName: system:kube-controller-manager
    usages:
      - client
    names: []
  required:
    commonName: system:kube-controller-manager
    usages:
      - client
    names: []
  setting: pki.certificates.controller-manager
  path: /etc/kubernetes/controller-manager.conf
  server: https://10.1.0.5:6443
  phase: control-plane
/etc/kubernetes/scheduler.conf:
  kind: kubeconfig
  needs:
    - /etc/kubernetes/pki/ca.crt
  issuer:
    certPath: /etc/kubernetes/pki/ca.crt
    keyPath: /etc/kubernetes/pki/ca.key
    setting: pki.ca
  keyType: p256
  profile:
    commonName: system:kube-scheduler
    usages:
      - client
    names: []
  required:
    commonName: system:kube-scheduler
    usages:
      - client
    names: []
  setting: pki.certificates.scheduler
  path: /etc/kubernetes/scheduler.conf
  server: https://10.1.0.5:6443
  phase: control-plane
/var/lib/kubelet/pki/kubelet-client-current.pem:
  kind: kubelet-certificate
  needs:
    - /etc/kubernetes/pki/ca.crt
  leaves:
    paths:
      - /var/lib/kubelet/pki
  issuer:
    certPath: /etc/kubernetes/pki/ca.crt
    keyPath: /etc/kubernetes/pki/ca.key
    setting: pki.ca
  keyType: p256
  profile:
    commonName: system:node:node-1
    usages:
      - client
    organization: system:nodes
    names: []
  required:
    commonName: system:node:node-1
    organization: system:nodes
    usages:
      - client
    names: []
  setting: pki.certificates.kubelet
  path: /var/lib/kubelet/pki/kubelet-client-current.pem
  phase: control-plane
/etc/kubernetes/pki/kubelet-serving.crt:
  kind: certificate
  needs:
    - /etc/kubernetes/pki/ca.crt
  certPath: /etc/kubernetes/pki/kubelet-serving.crt
  keyPath: /etc/kubernetes/pki/kubelet-serving.key
  issuer:
    certPath: /etc/kubernetes/pki/ca.crt
    keyPath: /etc/kubernetes/pki/ca.key
    setting: pki.ca
  keyType: p256
  profile:
    commonName: system:node:node-1
    usages:
      - server
    names:
      - node-1
      - 10.1.0.5
  required:
    names:
      - node-1
      - 10.1.0.5
    usages:
      - server
  phase: control-plane
/etc/kubernetes/node-agent-controller.conf:
  kind: kubeconfig
  needs:
    - /etc/kubernetes/pki/ca.crt
  issuer:
    certPath: /etc/kubernetes/pki/ca.crt
    keyPath: /etc/kubernetes/pki/ca.key
    setting: pki.ca
  keyType: p256
  profile:
    commonName: node-agent-controller
    usages:
      - client
    names: []
  required:
    commonName: node-agent-controller
    usages:
      - client
    names: []
  path: /etc/kubernetes/node-agent-controller.conf
  server: https://10.1.0.5:6443
  phase: control-plane
user etcd:
  kind: user
  needs:
    - packages
  name: etcd
  phase: etcd
artifact etcd:
  kind: artifact
  title: etcd
  needs: []
  phase: programs
  source:
    name: etcd
    urls:
      - https://github.com/etcd-io/etcd/releases/download/v3.6.14/etcd-v3.6.14-linux-amd64.tar.gz
    digest:
      algorithm: sha256
      hex: ffe840ff9295808e88cce2794a18a5ac87f12a5203c8314d0bf6aa119b41bac5
    digestOrigin: the built-in catalog
    format: tar
  version: 3.6.14
  directory: /usr/local/bin
  method: link
  programs:
    - etcd
    - etcdutl?
etcd's certificates:
  kind: pki-check
  needs: []
  subjects:
    - kind: authority
      id: /etc/kubernetes/pki/etcd/ca.crt
      needs:
        - etcd's certificates
        - /etc/kubernetes/pki/ca.crt
        - /etc/kubernetes/pki/front-proxy-ca.crt
        - /etc/kubernetes/pki/sa.key
        - /etc/kubernetes/pki/encryption.yaml
      certPath: /etc/kubernetes/pki/etcd/ca.crt
      keyPath: /etc/kubernetes/pki/etcd/ca.key
      setting: pki.etcd_ca
      generate:
        etcdDataDir: /var/lib/etcd
        commonName: etcd-ca
        keyType: p256
    - kind: certificate
      id: /etc/kubernetes/pki/etcd/server.crt
      needs:
        - /etc/kubernetes/pki/etcd/ca.crt
        - user etcd
      certPath: /etc/kubernetes/pki/etcd/server.crt
      keyPath: /etc/kubernetes/pki/etcd/server.key
      issuer:
        certPath: /etc/kubernetes/pki/etcd/ca.crt
        keyPath: /etc/kubernetes/pki/etcd/ca.key
        setting: pki.etcd_ca
      keyType: p256
      profile:
        commonName: node-1
        usages:
          - server
          - client
        names:
          - node-1
          - 10.1.0.5
          - 127.0.0.1
          - localhost
          - ::1
      required:
        names:
          - 10.1.0.5
          - 127.0.0.1
        usages:
          - server
          - client
      setting: pki.certificates.etcd-server
      owner: etcd
    - kind: certificate
      id: /etc/kubernetes/pki/etcd/peer.crt
      needs:
        - /etc/kubernetes/pki/etcd/ca.crt
        - user etcd
      certPath: /etc/kubernetes/pki/etcd/peer.crt
      keyPath: /etc/kubernetes/pki/etcd/peer.key
      issuer:
        certPath: /etc/kubernetes/pki/etcd/ca.crt
        keyPath: /etc/kubernetes/pki/etcd/ca.key
        setting: pki.etcd_ca
      keyType: p256
      profile:
        commonName: node-1
        usages:
          - server
          - client
        names:
          - node-1
          - 10.1.0.5
          - 127.0.0.1
          - localhost
          - ::1
      required:
        names:
          - 10.1.0.5
        usages:
          - server
          - client
      setting: pki.certificates.etcd-peer
      owner: etcd
    - kind: certificate
      id: /etc/kubernetes/pki/etcd/healthcheck-client.crt
      needs:
        - /etc/kubernetes/pki/etcd/ca.crt
      certPath: /etc/kubernetes/pki/etcd/healthcheck-client.crt
      keyPath: /etc/kubernetes/pki/etcd/healthcheck-client.key
      issuer:
        certPath: /etc/kubernetes/pki/etcd/ca.crt
        keyPath: /etc/kubernetes/pki/etcd/ca.key
        setting: pki.etcd_ca
      keyType: p256
      profile:
        commonName: kube-etcd-healthcheck-client
        usages:
          - client
        names: []
      required:
        usages:
          - client
        names: []
      setting: pki.certificates.etcd-client
  phase: etcd
/etc/kubernetes/pki/etcd/ca.crt:
  kind: authority
  needs:
    - etcd's certificates
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/pki/front-proxy-ca.crt
    - /etc/kubernetes/pki/sa.key
    - /etc/kubernetes/pki/encryption.yaml
  certPath: /etc/kubernetes/pki/etcd/ca.crt
  keyPath: /etc/kubernetes/pki/etcd/ca.key
  setting: pki.etcd_ca
  generate:
    etcdDataDir: /var/lib/etcd
    commonName: etcd-ca
    keyType: p256
  phase: etcd
/etc/kubernetes/pki/etcd/server.crt:
  kind: certificate
  needs:
    - /etc/kubernetes/pki/etcd/ca.crt
    - user etcd
  certPath: /etc/kubernetes/pki/etcd/server.crt
  keyPath: /etc/kubernetes/pki/etcd/server.key
  issuer:
    certPath: /etc/kubernetes/pki/etcd/ca.crt
    keyPath: /etc/kubernetes/pki/etcd/ca.key
    setting: pki.etcd_ca
  keyType: p256
  profile:
    commonName: node-1
    usages:
      - server
      - client
    names:
      - node-1
      - 10.1.0.5
      - 127.0.0.1
      - localhost
      - ::1
  required:
    names:
      - 10.1.0.5
      - 127.0.0.1
    usages:
      - server
      - client
  setting: pki.certificates.etcd-server
  owner: etcd
  phase: etcd
/etc/kubernetes/pki/etcd/peer.crt:
  kind: certificate
  needs:
    - /etc/kubernetes/pki/etcd/ca.crt
    - user etcd
  certPath: /etc/kubernetes/pki/etcd/peer.crt
  keyPath: /etc/kubernetes/pki/etcd/peer.key
  issuer:
    certPath: /etc/kubernetes/pki/etcd/ca.crt
    keyPath: /etc/kubernetes/pki/etcd/ca.key
    setting: pki.etcd_ca
  keyType: p256
  profile:
    commonName: node-1
    usages:
      - server
      - client
    names:
      - node-1
      - 10.1.0.5
      - 127.0.0.1
      - localhost
      - ::1
  required:
    names:
      - 10.1.0.5
    usages:
      - server
      - client
  setting: pki.certificates.etcd-peer
  owner: etcd
  phase: etcd
/etc/kubernetes/pki/etcd/healthcheck-client.crt:
  kind: certificate
  needs:
    - /etc/kubernetes/pki/etcd/ca.crt
  certPath: /etc/kubernetes/pki/etcd/healthcheck-client.crt
  keyPath: /etc/kubernetes/pki/etcd/healthcheck-client.key
  issuer:
    certPath: /etc/kubernetes/pki/etcd/ca.crt
    keyPath: /etc/kubernetes/pki/etcd/ca.key
    setting: pki.etcd_ca
  keyType: p256
  profile:
    commonName: kube-etcd-healthcheck-client
    usages:
      - client
    names: []
  required:
    usages:
      - client
    names: []
  setting: pki.certificates.etcd-client
  phase: etcd
etcd's data in /var/lib/etcd:
  kind: etcd-data
  needs:
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/pki/front-proxy-ca.crt
    - /etc/kubernetes/pki/sa.key
    - /etc/kubernetes/pki/encryption.yaml
    - /etc/kubernetes/pki/etcd/ca.crt
  directory: /var/lib/etcd
  mountPoint: /
  member: node-1
  firstMembers:
    - node-1=10.1.0.5
  expected: false
  alone: true
  adopt: false
  authorities:
    - setting: pki.etcd_ca
      certPath: /etc/kubernetes/pki/etcd/ca.crt
    - setting: pki.ca
      certPath: /etc/kubernetes/pki/ca.crt
  phase: etcd
the versions suit etcd's data:
  kind: data-versions-check
  needs:
    - etcd's data in /var/lib/etcd
  dataDirectory: /var/lib/etcd
  versions:
    kubernetes: 1.34.3
  phase: etcd
/etc/systemd/system/etcd.service:
  kind: file
  needs: []
  mode: "600"
  showDiff: true
  phase: etcd
turn to restart:
  kind: etcd-turn
  title: restart lock
  needs: []
  etcd:
    endpoints:
      - https://127.0.0.1:2379
    caPath: /etc/kubernetes/pki/etcd/ca.crt
    certPath: /etc/kubernetes/pki/apiserver-etcd-client.crt
    keyPath: /etc/kubernetes/pki/apiserver-etcd-client.key
  holder: node-1
  timeoutMs: 1800000
  phase: etcd
etcd can spare this member:
  kind: etcd-quorum
  title: etcd quorum check
  needs: []
  etcd:
    endpoints:
      - https://127.0.0.1:2379
    caPath: /etc/kubernetes/pki/etcd/ca.crt
    certPath: /etc/kubernetes/pki/apiserver-etcd-client.crt
    keyPath: /etc/kubernetes/pki/apiserver-etcd-client.key
  holder: node-1
  timeoutMs: 1800000
  phase: etcd
etcd.service:
  kind: unit
  needs:
    - user etcd
    - etcd's data in /var/lib/etcd
    - the versions suit etcd's data
    - artifact etcd
    - /etc/systemd/system/etcd.service
    - /etc/kubernetes/pki/etcd/ca.crt
    - /etc/kubernetes/pki/etcd/server.crt
    - /etc/kubernetes/pki/etcd/peer.crt
    - turn to restart
    - etcd can spare this member
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - artifact etcd
    - /etc/systemd/system/etcd.service
    - /etc/kubernetes/pki/etcd/ca.crt
    - /etc/kubernetes/pki/etcd/server.crt
    - /etc/kubernetes/pki/etcd/peer.crt
  guards:
    - turn to restart
    - etcd can spare this member
  name: etcd.service
  phase: etcd
etcd answers:
  kind: health
  needs:
    - etcd.service
  unit: etcd.service
  probe:
    url: http://127.0.0.1:2381/health
  timeoutMs: 300000
  phase: etcd
etcd's peer URL:
  kind: etcd-peer-url
  needs:
    - etcd answers
    - /etc/kubernetes/pki/etcd/healthcheck-client.crt
  etcd:
    endpoints:
      - https://127.0.0.1:2379
    caPath: /etc/kubernetes/pki/etcd/ca.crt
    certPath: /etc/kubernetes/pki/etcd/healthcheck-client.crt
    keyPath: /etc/kubernetes/pki/etcd/healthcheck-client.key
  peerUrls: https://10.1.0.5:2380
  timeoutMs: 300000
  phase: etcd
/usr/local/bin/etcdctl:
  kind: file
  needs: []
  mode: "755"
  phase: etcd
/etc/systemd/system/node-agent-backup.service:
  kind: file
  needs: []
  mode: "644"
  phase: etcd
/etc/systemd/system/node-agent-backup.timer:
  kind: file
  needs: []
  mode: "644"
  phase: etcd
node-agent-backup.timer:
  kind: unit
  needs:
    - etcd answers
    - /etc/systemd/system/node-agent-backup.service
    - /etc/systemd/system/node-agent-backup.timer
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - /etc/systemd/system/node-agent-backup.service
    - /etc/systemd/system/node-agent-backup.timer
  name: node-agent-backup.timer
  phase: etcd
/etc/kubernetes/kubelet.conf:
  kind: file
  needs:
    - /etc/kubernetes/pki/ca.crt
    - /var/lib/kubelet/pki/kubelet-client-current.pem
  mode: "600"
  showDiff: true
  phase: control-plane
/etc/kubernetes/audit/policy.yaml:
  kind: file
  needs: []
  mode: "644"
  phase: control-plane
/etc/kubernetes/pod-security/admission.yaml:
  kind: file
  needs: []
  mode: "644"
  phase: control-plane
versions of etcd's data:
  kind: data-versions
  needs:
    - static pod kube-apiserver
  dataDirectory: /var/lib/etcd
  versions:
    kubernetes: 1.34.3
    etcd: 3.6.14
  phase: control-plane
names of the encryption keys:
  kind: readable-keys
  needs:
    - static pod kube-apiserver
  node: node-1
  encryptionPath: /etc/kubernetes/pki/encryption.yaml
  phase: control-plane
static pod kube-apiserver:
  kind: static-pod
  needs:
    - etcd.service
    - /etc/kubernetes/admin.conf
    - /etc/kubernetes/super-admin.conf
    - kubelet answers
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/pki/apiserver.crt
    - /etc/kubernetes/pki/encryption.yaml
    - /etc/kubernetes/pki/sa.key
    - /etc/kubernetes/pki/apiserver-kubelet-client.crt
    - /etc/kubernetes/pki/front-proxy-ca.crt
    - /etc/kubernetes/pki/front-proxy-client.crt
    - /etc/kubernetes/pki/etcd/ca.crt
    - /etc/kubernetes/pki/apiserver-etcd-client.crt
    - /etc/kubernetes/audit/policy.yaml
    - /etc/kubernetes/pod-security/admission.yaml
    - turn to restart
  restartOn:
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/pki/apiserver.crt
    - /etc/kubernetes/pki/encryption.yaml
    - /etc/kubernetes/pki/sa.key
    - /etc/kubernetes/pki/apiserver-kubelet-client.crt
    - /etc/kubernetes/pki/front-proxy-ca.crt
    - /etc/kubernetes/pki/front-proxy-client.crt
    - /etc/kubernetes/pki/etcd/ca.crt
    - /etc/kubernetes/pki/apiserver-etcd-client.crt
    - /etc/kubernetes/audit/policy.yaml
    - /etc/kubernetes/pod-security/admission.yaml
  restartAfter:
    - etcd answers
  guards:
    - turn to restart
  name: kube-apiserver
  nodeName: node-1
  directory: /etc/kubernetes/manifests
  manifest: |
    # Written by Node Agent, which undoes edits to this file. Change its config instead.
    apiVersion: v1
    kind: Pod
    metadata:
      name: kube-apiserver
      namespace: kube-system
      labels:
        component: kube-apiserver
        tier: control-plane
      annotations:
        node-agent/inputs: inputs-hash
        kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint: 10.1.0.5:6443
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      priority: 2000001000
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: kube-apiserver
          image: registry.k8s.io/kube-apiserver:v1.34.3
          command:
            - kube-apiserver
            - --advertise-address=10.1.0.5
            - --secure-port=6443
            - --service-cluster-ip-range=10.96.0.0/12
            - --allow-privileged=true
            - --profiling=false
            - --shutdown-send-retry-after=true
            - --shutdown-watch-termination-grace-period=1s
            - --tls-cert-file=/etc/kubernetes/pki/apiserver.crt
            - --tls-private-key-file=/etc/kubernetes/pki/apiserver.key
            - --client-ca-file=/etc/kubernetes/pki/ca.crt
            - --anonymous-auth=true
            - --enable-bootstrap-token-auth=true
            - --authorization-mode=Node,RBAC
            - --encryption-provider-config=/etc/kubernetes/pki/encryption.yaml
            - --service-account-issuer=https://kubernetes.default.svc.cluster.local
            - --service-account-key-file=/etc/kubernetes/pki/sa.pub
            - --service-account-signing-key-file=/etc/kubernetes/pki/sa.key
            - --service-account-extend-token-expiration=false
            - --etcd-servers=https://127.0.0.1:2379
            - --etcd-cafile=/etc/kubernetes/pki/etcd/ca.crt
            - --etcd-certfile=/etc/kubernetes/pki/apiserver-etcd-client.crt
            - --etcd-keyfile=/etc/kubernetes/pki/apiserver-etcd-client.key
            - --kubelet-client-certificate=/etc/kubernetes/pki/apiserver-kubelet-client.crt
            - --kubelet-client-key=/etc/kubernetes/pki/apiserver-kubelet-client.key
            - --kubelet-certificate-authority=/etc/kubernetes/pki/ca.crt
            - --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname
            - --proxy-client-cert-file=/etc/kubernetes/pki/front-proxy-client.crt
            - --proxy-client-key-file=/etc/kubernetes/pki/front-proxy-client.key
            - --requestheader-client-ca-file=/etc/kubernetes/pki/front-proxy-ca.crt
            - --requestheader-allowed-names=front-proxy-client
            - --requestheader-username-headers=X-Remote-User
            - --requestheader-group-headers=X-Remote-Group
            - --requestheader-extra-headers-prefix=X-Remote-Extra-
            - --audit-policy-file=/etc/kubernetes/audit/policy.yaml
            - --audit-log-path=/var/log/kubernetes/audit/audit.log
            - --audit-log-maxage=30
            - --audit-log-maxbackup=10
            - --audit-log-maxsize=100
            - --audit-log-compress=true
            - --admission-control-config-file=/etc/kubernetes/pod-security/admission.yaml
            - --enable-admission-plugins=NodeRestriction
          resources:
            requests:
              cpu: 250m
          startupProbe:
            httpGet:
              host: 10.1.0.5
              port: 6443
              path: /livez?exclude=etcd
              scheme: HTTPS
            periodSeconds: 2
            timeoutSeconds: 15
            failureThreshold: 120
          livenessProbe:
            httpGet:
              host: 10.1.0.5
              port: 6443
              path: /livez?exclude=etcd
              scheme: HTTPS
            periodSeconds: 10
            timeoutSeconds: 15
            failureThreshold: 8
          readinessProbe:
            httpGet:
              host: 10.1.0.5
              port: 6443
              path: /readyz
              scheme: HTTPS
            periodSeconds: 2
            timeoutSeconds: 15
          volumeMounts:
            - name: volume-0
              mountPath: /etc/ssl/certs
              readOnly: true
            - name: volume-1
              mountPath: /etc/kubernetes/pki
              readOnly: true
            - name: volume-2
              mountPath: /etc/kubernetes/audit
              readOnly: true
            - name: volume-3
              mountPath: /var/log/kubernetes/audit
              readOnly: false
            - name: volume-4
              mountPath: /etc/kubernetes/pod-security
              readOnly: true
      volumes:
        - name: volume-0
          hostPath:
            path: /etc/ssl/certs
        - name: volume-1
          hostPath:
            path: /etc/kubernetes/pki
        - name: volume-2
          hostPath:
            path: /etc/kubernetes/audit
        - name: volume-3
          hostPath:
            path: /var/log/kubernetes/audit
        - name: volume-4
          hostPath:
            path: /etc/kubernetes/pod-security
  probe:
    url: https://10.1.0.5:6443/readyz
    as: admin
  criSocket: /run/containerd/containerd.sock
  timeoutMs: 300000
  phase: control-plane
/var/lib/node-agent/kube-controller-manager.pem:
  kind: self-signed
  needs: []
  path: /var/lib/node-agent/kube-controller-manager.pem
  commonName: kube-controller-manager
  phase: control-plane
static pod kube-controller-manager:
  kind: static-pod
  needs:
    - static pod kube-apiserver
    - /etc/kubernetes/controller-manager.conf
    - /var/lib/node-agent/kube-controller-manager.pem
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/pki/front-proxy-ca.crt
    - /etc/kubernetes/pki/sa.key
    - turn to restart
  restartOn:
    - /etc/kubernetes/controller-manager.conf
    - /var/lib/node-agent/kube-controller-manager.pem
    - /etc/kubernetes/pki/ca.crt
    - /etc/kubernetes/pki/front-proxy-ca.crt
    - /etc/kubernetes/pki/sa.key
  guards:
    - turn to restart
  name: kube-controller-manager
  nodeName: node-1
  directory: /etc/kubernetes/manifests
  manifest: |
    # Written by Node Agent, which undoes edits to this file. Change its config instead.
    apiVersion: v1
    kind: Pod
    metadata:
      name: kube-controller-manager
      namespace: kube-system
      labels:
        component: kube-controller-manager
        tier: control-plane
      annotations:
        node-agent/inputs: inputs-hash
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      priority: 2000001000
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: kube-controller-manager
          image: registry.k8s.io/kube-controller-manager:v1.34.3
          command:
            - kube-controller-manager
            - --kubeconfig=/etc/kubernetes/controller-manager.conf
            - --authentication-kubeconfig=/etc/kubernetes/controller-manager.conf
            - --authorization-kubeconfig=/etc/kubernetes/controller-manager.conf
            - --bind-address=127.0.0.1
            - --tls-cert-file=/var/lib/node-agent/kube-controller-manager.pem
            - --tls-private-key-file=/var/lib/node-agent/kube-controller-manager.pem
            - --leader-elect=true
            - --leader-elect-lease-duration=25s
            - --leader-elect-renew-deadline=20s
            - --profiling=false
            - --kube-api-qps=200
            - --kube-api-burst=400
            - --controllers=*,bootstrapsigner,tokencleaner
            - --cluster-name=kubernetes
            - --client-ca-file=/etc/kubernetes/pki/ca.crt
            - --root-ca-file=/etc/kubernetes/pki/ca.crt
            - --requestheader-client-ca-file=/etc/kubernetes/pki/front-proxy-ca.crt
            - --service-account-private-key-file=/etc/kubernetes/pki/sa.key
            - --use-service-account-credentials=true
            - --allocate-node-cidrs=true
            - --cluster-cidr=10.244.0.0/16
            - --service-cluster-ip-range=10.96.0.0/12
            - --flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins
            - --cluster-signing-cert-file=/etc/kubernetes/pki/ca.crt
            - --cluster-signing-key-file=/etc/kubernetes/pki/ca.key
          resources:
            requests:
              cpu: 200m
          startupProbe:
            httpGet:
              host: 127.0.0.1
              port: 10257
              path: /healthz
              scheme: HTTPS
            periodSeconds: 2
            timeoutSeconds: 15
            failureThreshold: 120
          livenessProbe:
            httpGet:
              host: 127.0.0.1
              port: 10257
              path: /healthz
              scheme: HTTPS
            periodSeconds: 10
            timeoutSeconds: 15
            failureThreshold: 8
          volumeMounts:
            - name: volume-0
              mountPath: /etc/ssl/certs
              readOnly: true
            - name: volume-1
              mountPath: /etc/kubernetes/controller-manager.conf
              readOnly: true
            - name: volume-2
              mountPath: /var/lib/node-agent/kube-controller-manager.pem
              readOnly: true
            - name: volume-3
              mountPath: /etc/kubernetes/pki
              readOnly: true
      volumes:
        - name: volume-0
          hostPath:
            path: /etc/ssl/certs
        - name: volume-1
          hostPath:
            path: /etc/kubernetes/controller-manager.conf
            type: File
        - name: volume-2
          hostPath:
            path: /var/lib/node-agent/kube-controller-manager.pem
            type: File
        - name: volume-3
          hostPath:
            path: /etc/kubernetes/pki
  probe:
    url: https://127.0.0.1:10257/healthz
    as: stranger
  criSocket: /run/containerd/containerd.sock
  timeoutMs: 300000
  phase: control-plane
/var/lib/node-agent/kube-scheduler.pem:
  kind: self-signed
  needs: []
  path: /var/lib/node-agent/kube-scheduler.pem
  commonName: kube-scheduler
  phase: control-plane
static pod kube-scheduler:
  kind: static-pod
  needs:
    - static pod kube-apiserver
    - /etc/kubernetes/scheduler.conf
    - /var/lib/node-agent/kube-scheduler.pem
    - turn to restart
  restartOn:
    - /etc/kubernetes/scheduler.conf
    - /var/lib/node-agent/kube-scheduler.pem
  restartAfter:
    - static pod kube-controller-manager
  guards:
    - turn to restart
  name: kube-scheduler
  nodeName: node-1
  directory: /etc/kubernetes/manifests
  manifest: |
    # Written by Node Agent, which undoes edits to this file. Change its config instead.
    apiVersion: v1
    kind: Pod
    metadata:
      name: kube-scheduler
      namespace: kube-system
      labels:
        component: kube-scheduler
        tier: control-plane
      annotations:
        node-agent/inputs: inputs-hash
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      priority: 2000001000
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: kube-scheduler
          image: registry.k8s.io/kube-scheduler:v1.34.3
          command:
            - kube-scheduler
            - --kubeconfig=/etc/kubernetes/scheduler.conf
            - --authentication-kubeconfig=/etc/kubernetes/scheduler.conf
            - --authorization-kubeconfig=/etc/kubernetes/scheduler.conf
            - --bind-address=127.0.0.1
            - --tls-cert-file=/var/lib/node-agent/kube-scheduler.pem
            - --tls-private-key-file=/var/lib/node-agent/kube-scheduler.pem
            - --leader-elect=true
            - --leader-elect-lease-duration=25s
            - --leader-elect-renew-deadline=20s
            - --profiling=false
          resources:
            requests:
              cpu: 100m
          startupProbe:
            httpGet:
              host: 127.0.0.1
              port: 10259
              path: /healthz
              scheme: HTTPS
            periodSeconds: 2
            timeoutSeconds: 15
            failureThreshold: 120
          livenessProbe:
            httpGet:
              host: 127.0.0.1
              port: 10259
              path: /healthz
              scheme: HTTPS
            periodSeconds: 10
            timeoutSeconds: 15
            failureThreshold: 8
          volumeMounts:
            - name: volume-0
              mountPath: /etc/ssl/certs
              readOnly: true
            - name: volume-1
              mountPath: /etc/kubernetes/scheduler.conf
              readOnly: true
            - name: volume-2
              mountPath: /var/lib/node-agent/kube-scheduler.pem
              readOnly: true
      volumes:
        - name: volume-0
          hostPath:
            path: /etc/ssl/certs
        - name: volume-1
          hostPath:
            path: /etc/kubernetes/scheduler.conf
            type: File
        - name: volume-2
          hostPath:
            path: /var/lib/node-agent/kube-scheduler.pem
            type: File
  probe:
    url: https://127.0.0.1:10259/healthz
    as: stranger
  criSocket: /run/containerd/containerd.sock
  timeoutMs: 300000
  phase: control-plane
Lease of kube-controller-manager:
  kind: leader-lease
  needs:
    - static pod kube-controller-manager
    - static pod kube-controller-manager
  restartOn:
    - static pod kube-controller-manager
  name: kube-controller-manager
  phase: control-plane
Lease of kube-scheduler:
  kind: leader-lease
  needs:
    - static pod kube-scheduler
    - static pod kube-scheduler
  restartOn:
    - static pod kube-scheduler
  name: kube-scheduler
  phase: control-plane
cluster facts:
  kind: own-cluster
  needs:
    - static pod kube-apiserver
  server: https://10.1.0.5:6443
  version: 1.34.3
  settings:
    podCidrs:
      - 10.244.0.0/16
    serviceCidrs:
      - 10.96.0.0/12
    dnsAddresses:
      - 10.96.0.10
    dnsDomain: cluster.local
    imageRepository: registry.k8s.io
    networkProvider: flannel
    kubeProxyMode: iptables
    externalCloud: false
    servingFromCa: true
  phase: control-plane
the cluster's Pod Security level:
  kind: founding-level
  needs:
    - static pod kube-apiserver
  assumed: baseline
  phase: control-plane
the add-ons' version:
  kind: addons-version
  needs:
    - static pod kube-apiserver
  node: node-1
  version: 1.34.3
  timeoutMs: 300000
  phase: control-plane
objects rights:
  kind: objects
  title: RBAC rules
  needs:
    - static pod kube-apiserver
  from:
    objects:
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata:
          name: kubeadm:cluster-admins
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: cluster-admin
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: kubeadm:cluster-admins
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata:
          name: kubeadm:apiserver-kubelet-client
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: system:kubelet-api-admin
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: User
            name: kube-apiserver-kubelet-client
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata:
          name: kubeadm:kubelet-bootstrap
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: system:node-bootstrapper
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:bootstrappers:kubeadm:default-node-token
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata:
          name: kubeadm:node-autoapprove-bootstrap
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: system:certificates.k8s.io:certificatesigningrequests:nodeclient
        subjects: []
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata:
          name: node-agent:request-certificate
        rules:
          - apiGroups:
              - certificates.k8s.io
            resources:
              - certificatesigningrequests
            verbs:
              - create
              - get
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata:
          name: node-agent:request-certificate
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: node-agent:request-certificate
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:bootstrappers:node-agent:machine-identity
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata:
          name: node-agent-controller
        rules:
          - apiGroups:
              - certificates.k8s.io
            resources:
              - certificatesigningrequests
            verbs:
              - list
              - watch
              - patch
          - apiGroups:
              - certificates.k8s.io
            resources:
              - certificatesigningrequests/approval
            verbs:
              - update
          - apiGroups:
              - certificates.k8s.io
            resources:
              - signers
            verbs:
              - approve
            resourceNames:
              - kubernetes.io/kube-apiserver-client-kubelet
              - kubernetes.io/kubelet-serving
          - apiGroups:
              - ""
            resources:
              - nodes
            verbs:
              - get
              - list
              - watch
              - patch
              - delete
          - apiGroups:
              - ""
            resources:
              - pods
            verbs:
              - list
              - delete
          - apiGroups:
              - ""
            resources:
              - pods/eviction
            verbs:
              - create
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata:
          name: node-agent-controller
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: node-agent-controller
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: User
            name: node-agent-controller
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: node-agent
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata:
          name: node-agent-controller
          namespace: node-agent
        rules:
          - apiGroups:
              - coordination.k8s.io
            resources:
              - leases
            verbs:
              - get
              - list
              - watch
              - create
              - update
              - patch
              - delete
          - apiGroups:
              - ""
            resources:
              - configmaps
            verbs:
              - get
              - list
              - watch
          - apiGroups:
              - ""
            resources:
              - configmaps
            verbs:
              - patch
            resourceNames:
              - rollout-status
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          name: node-agent-controller
          namespace: node-agent
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: Role
          name: node-agent-controller
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: User
            name: node-agent-controller
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: rollout-status
          namespace: node-agent
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata:
          name: node-agent:rollouts
          namespace: node-agent
        rules:
          - apiGroups:
              - ""
            resources:
              - configmaps
            verbs:
              - get
            resourceNames:
              - rollout
              - rollout-status
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          name: node-agent:rollouts
          namespace: node-agent
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: Role
          name: node-agent:rollouts
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:nodes
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:bootstrappers:kubeadm:default-node-token
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:bootstrappers:node-agent:machine-identity
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata:
          name: node-agent-controller
          namespace: kube-system
        rules:
          - apiGroups:
              - ""
            resources:
              - configmaps
            verbs:
              - get
            resourceNames:
              - node-agent-machine-identity
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          name: node-agent-controller
          namespace: kube-system
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: Role
          name: node-agent-controller
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: User
            name: node-agent-controller
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:bootstrappers:node-agent:machine-identity
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata:
          name: kubeadm:node-autoapprove-certificate-rotation
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: system:certificates.k8s.io:certificatesigningrequests:selfnodeclient
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:nodes
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata:
          name: kubeadm:get-nodes
        rules:
          - apiGroups:
              - ""
            resources:
              - nodes
            verbs:
              - get
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata:
          name: kubeadm:get-nodes
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: kubeadm:get-nodes
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:bootstrappers:kubeadm:default-node-token
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata:
          name: node-agent:node-proxier
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: system:node-proxier
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:nodes
  timeoutMs: 300000
  phase: control-plane
objects settings for nodes:
  kind: objects
  title: ConfigMaps for joining nodes
  needs:
    - static pod kube-apiserver
    - the cluster's Pod Security level
    - the add-ons' version
  from:
    objects:
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: kubeadm-config
          namespace: kube-system
        data:
          ClusterConfiguration: |
            # Written by Node Agent, which undoes edits to this file. Change its config instead.
            apiVersion: kubeadm.k8s.io/v1beta4
            kind: ClusterConfiguration
            clusterName: kubernetes
            kubernetesVersion: v1.34.3
            controlPlaneEndpoint: 10.1.0.5:6443
            certificatesDir: /etc/kubernetes/pki
            imageRepository: registry.k8s.io
            networking:
              dnsDomain: cluster.local
              podSubnet: 10.244.0.0/16
              serviceSubnet: 10.96.0.0/12
            etcd:
              external:
                endpoints:
                  - https://127.0.0.1:2379
                caFile: /etc/kubernetes/pki/etcd/ca.crt
                certFile: /etc/kubernetes/pki/apiserver-etcd-client.crt
                keyFile: /etc/kubernetes/pki/apiserver-etcd-client.key
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata:
          name: kubeadm:nodes-kubeadm-config
          namespace: kube-system
        rules:
          - apiGroups:
              - ""
            resources:
              - configmaps
            verbs:
              - get
            resourceNames:
              - kubeadm-config
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          name: kubeadm:nodes-kubeadm-config
          namespace: kube-system
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: Role
          name: kubeadm:nodes-kubeadm-config
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:bootstrappers:kubeadm:default-node-token
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:bootstrappers:node-agent:machine-identity
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:nodes
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: kubelet-config
          namespace: kube-system
        data:
          kubelet: |
            # Written by Node Agent, which undoes edits to this file. Change its config instead.
            apiVersion: kubelet.config.k8s.io/v1beta1
            kind: KubeletConfiguration
            authentication:
              anonymous:
                enabled: false
              webhook:
                enabled: true
              x509:
                clientCAFile: /etc/kubernetes/pki/ca.crt
            authorization:
              mode: Webhook
            rotateCertificates: true
            serverTLSBootstrap: true
            cgroupDriver: systemd
            clusterDNS:
              - 10.96.0.10
            clusterDomain: cluster.local
            staticPodPath: /etc/kubernetes/manifests
            healthzBindAddress: 127.0.0.1
            healthzPort: 10248
            failSwapOn: true
            evictionHard:
              memory.available: 100Mi
              nodefs.available: 10%
              nodefs.inodesFree: 5%
              imagefs.available: 15%
              imagefs.inodesFree: 5%
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata:
          name: kubeadm:kubelet-config
          namespace: kube-system
        rules:
          - apiGroups:
              - ""
            resources:
              - configmaps
            verbs:
              - get
            resourceNames:
              - kubelet-config
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          name: kubeadm:kubelet-config
          namespace: kube-system
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: Role
          name: kubeadm:kubelet-config
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:bootstrappers:kubeadm:default-node-token
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:bootstrappers:node-agent:machine-identity
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:nodes
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: node-agent
          namespace: kube-system
        data:
          network-provider: flannel
          kube-proxy-mode: iptables
          verifies-kubelets: "true"
          founding-pod-security: baseline
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata:
          name: node-agent:settings
          namespace: kube-system
        rules:
          - apiGroups:
              - ""
            resources:
              - configmaps
            verbs:
              - get
            resourceNames:
              - node-agent
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          name: node-agent:settings
          namespace: kube-system
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: Role
          name: node-agent:settings
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:bootstrappers:kubeadm:default-node-token
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:bootstrappers:node-agent:machine-identity
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:nodes
  timeoutMs: 300000
  phase: control-plane
objects cluster-info:
  kind: objects
  title: ConfigMap cluster-info
  needs:
    - objects rights
    - objects settings for nodes
  from:
    objects:
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: cluster-info
          namespace: kube-public
        data:
          kubeconfig: |
            apiVersion: v1
            kind: Config
            clusters:
              - name: ""
                cluster:
                  server: https://10.1.0.5:6443
                  certificate-authority-data: KHRoZSBjbHVzdGVyJ3MgQ0EpCg==
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata:
          name: kubeadm:bootstrap-signer-clusterinfo
          namespace: kube-public
        rules:
          - apiGroups:
              - ""
            resources:
              - configmaps
            verbs:
              - get
            resourceNames:
              - cluster-info
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          name: kubeadm:bootstrap-signer-clusterinfo
          namespace: kube-public
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: Role
          name: kubeadm:bootstrap-signer-clusterinfo
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: User
            name: system:anonymous
  timeoutMs: 300000
  phase: control-plane
objects default account:
  kind: objects
  title: the default ServiceAccount
  needs:
    - static pod kube-apiserver
  from:
    objects:
      - apiVersion: v1
        kind: ServiceAccount
        metadata:
          name: default
          namespace: default
  createOnly: true
  timeoutMs: 300000
  phase: control-plane
/etc/node-agent/controller.json:
  kind: file
  needs: []
  mode: "600"
  phase: control-plane
/etc/systemd/system/node-agent-controller.service:
  kind: file
  needs: []
  mode: "644"
  phase: control-plane
node-agent-controller.service:
  kind: unit
  needs:
    - objects rights
    - /etc/node-agent/controller.json
    - /etc/systemd/system/node-agent-controller.service
    - /etc/kubernetes/node-agent-controller.conf
    - /etc/kubernetes/pki/apiserver.crt
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - /etc/node-agent/controller.json
    - /etc/systemd/system/node-agent-controller.service
    - /etc/kubernetes/node-agent-controller.conf
    - /etc/kubernetes/pki/apiserver.crt
  name: node-agent-controller.service
  phase: control-plane
the controller has a leader:
  kind: controller-leader
  needs:
    - node-agent-controller.service
  timeoutMs: 300000
  phase: control-plane
objects coredns:
  kind: objects
  title: add-on coredns
  needs:
    - objects rights
    - the add-ons' version
  from:
    objects:
      - apiVersion: v1
        kind: ServiceAccount
        metadata:
          name: coredns
          namespace: kube-system
          labels:
            k8s-app: kube-dns
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata:
          name: system:coredns
        rules:
          - apiGroups:
              - ""
            resources:
              - endpoints
              - namespaces
              - pods
              - services
            verbs:
              - list
              - watch
          - apiGroups:
              - discovery.k8s.io
            resources:
              - endpointslices
            verbs:
              - list
              - watch
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata:
          name: system:coredns
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: system:coredns
        subjects:
          - kind: ServiceAccount
            name: coredns
            namespace: kube-system
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: coredns
          namespace: kube-system
          labels:
            k8s-app: kube-dns
        data:
          Corefile: |
            .:53 {
                errors
                health {
                    lameduck 5s
                }
                ready
                kubernetes cluster.local in-addr.arpa ip6.arpa {
                    pods insecure
                    fallthrough in-addr.arpa ip6.arpa
                    ttl 30
                }
                prometheus :9153
                forward . /etc/resolv.conf {
                    max_concurrent 1000
                }
                cache 30
                loop
                reload
                loadbalance
            }
      - apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: coredns
          namespace: kube-system
          labels:
            k8s-app: kube-dns
        spec:
          replicas: 2
          selector:
            matchLabels:
              k8s-app: kube-dns
          template:
            metadata:
              labels:
                k8s-app: kube-dns
              annotations:
                node-agent/config: 0b52460b20efb88d
            spec:
              serviceAccountName: coredns
              priorityClassName: system-cluster-critical
              dnsPolicy: Default
              nodeSelector:
                kubernetes.io/os: linux
              tolerations:
                - key: CriticalAddonsOnly
                  operator: Exists
                - key: node-role.kubernetes.io/control-plane
                  operator: Exists
                  effect: NoSchedule
              affinity:
                podAntiAffinity:
                  preferredDuringSchedulingIgnoredDuringExecution:
                    - weight: 100
                      podAffinityTerm:
                        labelSelector:
                          matchLabels:
                            k8s-app: kube-dns
                        topologyKey: kubernetes.io/hostname
              containers:
                - name: coredns
                  image: registry.k8s.io/coredns/coredns:v1.12.1
                  args:
                    - -conf
                    - /etc/coredns/Corefile
                  ports:
                    - name: dns
                      protocol: UDP
                      containerPort: 53
                    - name: dns-tcp
                      protocol: TCP
                      containerPort: 53
                    - name: metrics
                      protocol: TCP
                      containerPort: 9153
                  resources:
                    requests:
                      cpu: 100m
                      memory: 70Mi
                    limits:
                      memory: 170Mi
                  readinessProbe:
                    httpGet:
                      path: /ready
                      port: 8181
                    periodSeconds: 1
                    failureThreshold: 10
                  livenessProbe:
                    httpGet:
                      path: /health
                      port: 8080
                    initialDelaySeconds: 60
                    timeoutSeconds: 5
                    failureThreshold: 5
                  securityContext:
                    allowPrivilegeEscalation: false
                    capabilities:
                      add:
                        - NET_BIND_SERVICE
                      drop:
                        - ALL
                    readOnlyRootFilesystem: true
                  volumeMounts:
                    - name: config
                      mountPath: /etc/coredns
                      readOnly: true
              volumes:
                - name: config
                  configMap:
                    name: coredns
      - apiVersion: v1
        kind: Service
        metadata:
          name: kube-dns
          namespace: kube-system
          labels:
            k8s-app: kube-dns
            kubernetes.io/cluster-service: "true"
            kubernetes.io/name: CoreDNS
        spec:
          selector:
            k8s-app: kube-dns
          clusterIP: 10.96.0.10
          clusterIPs:
            - 10.96.0.10
          ipFamilyPolicy: SingleStack
          ports:
            - name: dns
              port: 53
              protocol: UDP
            - name: dns-tcp
              port: 53
              protocol: TCP
            - name: metrics
              port: 9153
              protocol: TCP
  timeoutMs: 300000
  phase: addons
objects flannel:
  kind: objects
  title: add-on flannel
  needs:
    - objects rights
    - the add-ons' version
  from:
    objects:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: kube-flannel
          labels:
            pod-security.kubernetes.io/enforce: privileged
      - apiVersion: v1
        kind: ServiceAccount
        metadata:
          name: flannel
          namespace: kube-flannel
          labels:
            app: flannel
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata:
          name: flannel
        rules:
          - apiGroups:
              - ""
            resources:
              - pods
            verbs:
              - get
          - apiGroups:
              - ""
            resources:
              - nodes
            verbs:
              - get
              - list
              - watch
          - apiGroups:
              - ""
            resources:
              - nodes/status
            verbs:
              - patch
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata:
          name: flannel
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: flannel
        subjects:
          - kind: ServiceAccount
            name: flannel
            namespace: kube-flannel
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: kube-flannel-cfg
          namespace: kube-flannel
          labels:
            app: flannel
        data:
          cni-conf.json: |-
            {
              "name": "cbr0",
              "cniVersion": "0.3.1",
              "plugins": [
                {
                  "type": "flannel",
                  "delegate": {
                    "hairpinMode": true,
                    "isDefaultGateway": true,
                    "forceAddress": true
                  }
                },
                {
                  "type": "portmap",
                  "capabilities": {
                    "portMappings": true
                  }
                }
              ]
            }
          net-conf.json: |-
            {
              "Network": "10.244.0.0/16",
              "Backend": {
                "Type": "vxlan"
              }
            }
      - apiVersion: apps/v1
        kind: DaemonSet
        metadata:
          name: kube-flannel-ds
          namespace: kube-flannel
          labels:
            app: flannel
        spec:
          selector:
            matchLabels:
              app: flannel
          template:
            metadata:
              labels:
                app: flannel
              annotations:
                node-agent/config: fe37e679a4b81a85
            spec:
              serviceAccountName: flannel
              priorityClassName: system-node-critical
              hostNetwork: true
              nodeSelector:
                kubernetes.io/os: linux
              tolerations:
                - operator: Exists
              initContainers:
                - name: install-cni-plugin
                  image: ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3
                  command:
                    - cp
                    - -f
                    - /flannel
                    - /opt/cni/bin/flannel
                  volumeMounts:
                    - name: cni-plugins
                      mountPath: /opt/cni/bin
                - name: install-cni
                  image: ghcr.io/flannel-io/flannel:v0.28.9
                  command:
                    - cp
                    - -f
                    - /etc/kube-flannel/cni-conf.json
                    - /etc/cni/net.d/10-flannel.conflist
                  volumeMounts:
                    - name: config
                      mountPath: /etc/kube-flannel
                    - name: cni-config
                      mountPath: /etc/cni/net.d
              containers:
                - name: kube-flannel
                  image: ghcr.io/flannel-io/flannel:v0.28.9
                  command:
                    - /opt/bin/flanneld
                    - --ip-masq
                    - --kube-subnet-mgr
                    - --iface=$(NODE_IP)
                  env:
                    - name: POD_NAME
                      valueFrom:
                        fieldRef:
                          apiVersion: v1
                          fieldPath: metadata.name
                    - name: POD_NAMESPACE
                      valueFrom:
                        fieldRef:
                          apiVersion: v1
                          fieldPath: metadata.namespace
                    - name: NODE_IP
                      valueFrom:
                        fieldRef:
                          apiVersion: v1
                          fieldPath: status.hostIP
                    - name: EVENT_QUEUE_DEPTH
                      value: "5000"
                    - name: CONT_WHEN_CACHE_NOT_READY
                      value: "false"
                  resources:
                    requests:
                      cpu: 100m
                      memory: 50Mi
                  securityContext:
                    capabilities:
                      add:
                        - NET_ADMIN
                        - NET_RAW
                  volumeMounts:
                    - name: config
                      mountPath: /etc/kube-flannel
                    - name: run
                      mountPath: /run/flannel
                    - name: xtables-lock
                      mountPath: /run/xtables.lock
              volumes:
                - name: config
                  configMap:
                    name: kube-flannel-cfg
                - name: run
                  hostPath:
                    path: /run/flannel
                - name: cni-plugins
                  hostPath:
                    path: /opt/cni/bin
                - name: cni-config
                  hostPath:
                    path: /etc/cni/net.d
                - name: xtables-lock
                  hostPath:
                    path: /run/xtables.lock
                    type: FileOrCreate
  timeoutMs: 300000
  phase: addons
objects kube-proxy:
  kind: objects
  title: add-on kube-proxy
  needs:
    - objects rights
    - the add-ons' version
  from:
    objects:
      - apiVersion: v1
        kind: ServiceAccount
        metadata:
          name: kube-proxy
          namespace: kube-system
          labels:
            k8s-app: kube-proxy
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata:
          name: node-agent:kube-proxy
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: system:node-proxier
        subjects:
          - kind: ServiceAccount
            name: kube-proxy
            namespace: kube-system
      - apiVersion: v1
        kind: ConfigMap
        metadata:
          name: kube-proxy
          namespace: kube-system
          labels:
            k8s-app: kube-proxy
        data:
          config.conf: |
            # Written by Node Agent, which undoes edits to this file. Change its config instead.
            apiVersion: kubeproxy.config.k8s.io/v1alpha1
            kind: KubeProxyConfiguration
            clusterCIDR: 10.244.0.0/16
            mode: iptables
            clientConnection:
              kubeconfig: /var/lib/kube-proxy/kubeconfig.conf
          kubeconfig.conf: |
            # Written by Node Agent, which undoes edits to this file. Change its config instead.
            apiVersion: v1
            kind: Config
            clusters:
              - name: default
                cluster:
                  server: https://10.1.0.5:6443
                  certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
            users:
              - name: default
                user:
                  tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
            contexts:
              - name: default
                context:
                  cluster: default
                  user: default
            current-context: default
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata:
          name: kube-proxy
          namespace: kube-system
          labels:
            k8s-app: kube-proxy
        rules:
          - apiGroups:
              - ""
            resources:
              - configmaps
            verbs:
              - get
            resourceNames:
              - kube-proxy
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          name: kube-proxy
          namespace: kube-system
          labels:
            k8s-app: kube-proxy
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: Role
          name: kube-proxy
        subjects:
          - apiGroup: rbac.authorization.k8s.io
            kind: Group
            name: system:bootstrappers
      - apiVersion: apps/v1
        kind: DaemonSet
        metadata:
          name: kube-proxy
          namespace: kube-system
          labels:
            k8s-app: kube-proxy
        spec:
          selector:
            matchLabels:
              k8s-app: kube-proxy
          template:
            metadata:
              labels:
                k8s-app: kube-proxy
              annotations:
                node-agent/config: f79f1255546407cf
            spec:
              serviceAccountName: kube-proxy
              priorityClassName: system-node-critical
              hostNetwork: true
              nodeSelector:
                kubernetes.io/os: linux
              affinity:
                nodeAffinity:
                  requiredDuringSchedulingIgnoredDuringExecution:
                    nodeSelectorTerms:
                      - matchExpressions:
                          - key: node-agent/kube-proxy
                            operator: NotIn
                            values:
                              - unit
              tolerations:
                - operator: Exists
              containers:
                - name: kube-proxy
                  image: registry.k8s.io/kube-proxy:v1.34.3
                  command:
                    - /usr/local/bin/kube-proxy
                    - --config=/var/lib/kube-proxy/config.conf
                    - --hostname-override=$(NODE_NAME)
                  env:
                    - name: NODE_NAME
                      valueFrom:
                        fieldRef:
                          apiVersion: v1
                          fieldPath: spec.nodeName
                  securityContext:
                    privileged: true
                  volumeMounts:
                    - name: config
                      mountPath: /var/lib/kube-proxy
                    - name: modules
                      mountPath: /lib/modules
                      readOnly: true
                    - name: xtables-lock
                      mountPath: /run/xtables.lock
              volumes:
                - name: config
                  configMap:
                    name: kube-proxy
                - name: modules
                  hostPath:
                    path: /lib/modules
                - name: xtables-lock
                  hostPath:
                    path: /run/xtables.lock
                    type: FileOrCreate
  timeoutMs: 300000
  phase: addons
objects network-policies:
  kind: objects
  title: add-on network-policies
  needs:
    - objects rights
    - the add-ons' version
  from:
    objects:
      - apiVersion: v1
        kind: ServiceAccount
        metadata:
          name: kube-network-policies
          namespace: kube-system
          labels:
            app: kube-network-policies
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata:
          name: kube-network-policies
        rules:
          - apiGroups:
              - ""
            resources:
              - pods
              - namespaces
            verbs:
              - list
              - watch
          - apiGroups:
              - networking.k8s.io
            resources:
              - networkpolicies
            verbs:
              - list
              - watch
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata:
          name: kube-network-policies
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: ClusterRole
          name: kube-network-policies
        subjects:
          - kind: ServiceAccount
            name: kube-network-policies
            namespace: kube-system
      - apiVersion: apps/v1
        kind: DaemonSet
        metadata:
          name: kube-network-policies
          namespace: kube-system
          labels:
            app: kube-network-policies
        spec:
          selector:
            matchLabels:
              app: kube-network-policies
          template:
            metadata:
              labels:
                app: kube-network-policies
            spec:
              serviceAccountName: kube-network-policies
              priorityClassName: system-node-critical
              hostNetwork: true
              nodeSelector:
                kubernetes.io/os: linux
              tolerations:
                - operator: Exists
              containers:
                - name: kube-network-policies
                  image: registry.k8s.io/networking/kube-network-policies:v1.1.1
                  args:
                    - /bin/netpol
                    - --hostname-override=$(NODE_NAME)
                    - --fail-open=true
                    - --nfqueue-id=98
                    - --metrics-bind-address=127.0.0.1:9080
                  env:
                    - name: NODE_NAME
                      valueFrom:
                        fieldRef:
                          apiVersion: v1
                          fieldPath: spec.nodeName
                  resources:
                    requests:
                      cpu: 100m
                      memory: 50Mi
                  securityContext:
                    privileged: true
                  volumeMounts:
                    - name: nri
                      mountPath: /var/run/nri
                    - name: netns
                      mountPath: /var/run/netns
                      mountPropagation: HostToContainer
              volumes:
                - name: nri
                  hostPath:
                    path: /var/run/nri
                    type: DirectoryOrCreate
                - name: netns
                  hostPath:
                    path: /var/run/netns
                    type: DirectoryOrCreate
  timeoutMs: 300000
  phase: addons
/etc/systemd/system/node-agent-spread-dns.service:
  kind: file
  needs: []
  mode: "644"
  phase: addons
/etc/systemd/system/node-agent-spread-dns.timer:
  kind: file
  needs: []
  mode: "644"
  phase: addons
node-agent-spread-dns.timer:
  kind: unit
  needs:
    - cluster facts
    - /etc/systemd/system/node-agent-spread-dns.service
    - /etc/systemd/system/node-agent-spread-dns.timer
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - /etc/systemd/system/node-agent-spread-dns.service
    - /etc/systemd/system/node-agent-spread-dns.timer
  name: node-agent-spread-dns.timer
  phase: addons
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
    - artifact kubelet
    - /var/lib/kubelet/config.yaml
    - /var/lib/kubelet/identity.env
    - /etc/systemd/system/kubelet.service
    - /etc/kubernetes/pki/ca.crt
    - /var/lib/kubelet/pki/kubelet-client-current.pem
    - /etc/kubernetes/kubelet.conf
    - /etc/kubernetes/pki/kubelet-serving.crt
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - artifact kubelet
    - /var/lib/kubelet/config.yaml
    - /var/lib/kubelet/identity.env
    - /etc/systemd/system/kubelet.service
    - /etc/kubernetes/pki/ca.crt
    - /var/lib/kubelet/pki/kubelet-client-current.pem
    - /etc/kubernetes/kubelet.conf
    - /etc/kubernetes/pki/kubelet-serving.crt
  restartAfter:
    - static pod kube-apiserver
    - static pod kube-controller-manager
    - static pod kube-scheduler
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
    - artifact etcd
    - artifact containerd
    - artifact runc
    - artifact kubelet
node registration:
  kind: registration
  needs:
    - kubelet answers
    - cluster facts
    - objects rights
  name: node-1
  labels:
    node-agent/kube-proxy: unit
    node-role.kubernetes.io/control-plane: ""
  taints: []
  asAdmin: true
  bridgeBeside:
    - cidr: 10.1.0.0/24
      interface: eth0
    - cidr: 2001:db8:1::/64
      interface: eth0
    - cidr: 10.2.0.0/24
      interface: eth1
    - cidr: 2001:db8:2::/64
      interface: eth1
  timeoutMs: 300000
  phase: kubelet
artifact kube-proxy:
  kind: artifact
  title: kube-proxy
  needs: []
  phase: programs
  source:
    name: kube-proxy
    urls:
      - https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kube-proxy
    checksumUrls:
      - https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kube-proxy.sha256
    digestOrigin: the published checksum file
    format: file
  version: 1.34.3
  directory: /usr/local/bin
  method: link
  programs:
    - kube-proxy
  prepareAfter:
    - artifact etcd
    - artifact containerd
    - artifact runc
    - artifact kubelet
/etc/kubernetes/kube-proxy.yaml:
  kind: file
  needs: []
  mode: "644"
  phase: network
/etc/systemd/system/kube-proxy.service:
  kind: file
  needs: []
  mode: "644"
  phase: network
kube-proxy is allowed:
  kind: proxy-access
  needs:
    - /etc/kubernetes/pki/ca.crt
    - /var/lib/kubelet/pki/kubelet-client-current.pem
    - /etc/kubernetes/kubelet.conf
    - cluster facts
    - objects rights
  timeoutMs: 300000
  phase: network
kube-proxy.service:
  kind: unit
  needs:
    - node registration
    - kube-proxy is allowed
    - artifact kube-proxy
    - /etc/kubernetes/kube-proxy.yaml
    - /etc/systemd/system/kube-proxy.service
    - /etc/kubernetes/pki/ca.crt
    - /var/lib/kubelet/pki/kubelet-client-current.pem
    - /etc/kubernetes/kubelet.conf
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - artifact kube-proxy
    - /etc/kubernetes/kube-proxy.yaml
    - /etc/systemd/system/kube-proxy.service
    - /etc/kubernetes/pki/ca.crt
    - /var/lib/kubelet/pki/kubelet-client-current.pem
    - /etc/kubernetes/kubelet.conf
  leaves:
    chainPrefixes:
      - KUBE-
    links:
      - kube-ipvs0
  name: kube-proxy.service
  phase: network
kube-proxy answers:
  kind: health
  needs:
    - kube-proxy.service
  unit: kube-proxy.service
  probe:
    url: http://127.0.0.1:10256/livez
  timeoutMs: 300000
  phase: network
/etc/systemd/system/kube-proxy-rotation.path:
  kind: file
  needs: []
  mode: "644"
  phase: network
/etc/systemd/system/kube-proxy-rotation.service:
  kind: file
  needs: []
  mode: "644"
  phase: network
kube-proxy-rotation.path:
  kind: unit
  needs:
    - kube-proxy.service
    - /etc/systemd/system/kube-proxy-rotation.path
    - /etc/systemd/system/kube-proxy-rotation.service
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - /etc/systemd/system/kube-proxy-rotation.path
    - /etc/systemd/system/kube-proxy-rotation.service
  name: kube-proxy-rotation.path
  phase: network
flannel's pod range:
  kind: flannel-range
  needs:
    - node registration
  provisional: true
  ranges: []
  criSocket: /run/containerd/containerd.sock
  phase: network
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
    - kube-proxy.service
    - artifact cni-plugins
    - flannel's pod range
  name: node-1
  state: ready
  timeoutMs: 300000
a pod starts:
  kind: proof
  needs:
    - node is ready
    - containerd.service
    - kubelet.service
    - kube-proxy.service
    - artifact cni-plugins
    - flannel's pod range
  restartOn:
    - containerd.service
    - kubelet.service
    - kube-proxy.service
    - artifact cni-plugins
    - flannel's pod range
  name: node-1
  image: registry.k8s.io/pause:3.10.1
  manifestPath: /etc/kubernetes/manifests/node-agent-proof.json
  criSocket: /run/containerd/containerd.sock
  cniConfig: /etc/cni/net.d/10-flannel.conflist
  maxPods: 110
  units:
    - containerd.service
    - kubelet.service
  network:
    provider: flannel
    masquerades: true
    runsKubeProxy: true
    dnsAddress: 10.96.0.10
    dnsDomain: cluster.local
  timeoutMs: 300000
uncordon:
  kind: uncordon
  needs:
    - etcd answers
    - containerd answers
    - kubelet answers
    - kube-proxy answers
    - node is ready
    - a pod starts
  name: node-1
  asAdmin: true
  timeoutMs: 300000
/etc/systemd/system/node-agent-renew.service:
  kind: file
  needs: []
  mode: "644"
  phase: units
/etc/systemd/system/node-agent-renew.timer:
  kind: file
  needs: []
  mode: "644"
  phase: units
node-agent-renew.timer:
  kind: unit
  needs:
    - /etc/systemd/system/node-agent-renew.service
    - /etc/systemd/system/node-agent-renew.timer
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  restartOn:
    - /etc/systemd/system/node-agent-renew.service
    - /etc/systemd/system/node-agent-renew.timer
  name: node-agent-renew.timer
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
  prepareAfter:
    - artifact etcd
    - artifact containerd
    - artifact runc
    - artifact kubelet
artifact kubectl:
  kind: artifact
  title: kubectl
  needs: []
  phase: programs
  source:
    name: kubectl
    urls:
      - https://dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubectl
    digest:
      algorithm: sha256
      hex: ab60ca5f0fd60c1eb81b52909e67060e3ba0bd27e55a8ac147cbc2172ff14212
    digestOrigin: the built-in catalog
    format: file
  version: 1.34.3
  directory: /usr/local/bin
  method: link
  programs:
    - kubectl
  prepareAfter:
    - artifact etcd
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
    - etcd.service
    - node-agent-backup.timer
    - node-agent-controller.service
    - node-agent-spread-dns.timer
    - containerd.service
    - kubelet.service
    - kube-proxy.service
    - kube-proxy-rotation.path
    - node-agent-report.timer
    - node-agent-rollout.timer
    - node-agent-renew.timer
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  name: kubernetes.target
  wants:
    - etcd.service
    - node-agent-backup.timer
    - node-agent-controller.service
    - node-agent-spread-dns.timer
    - containerd.service
    - kubelet.service
    - kube-proxy.service
    - kube-proxy-rotation.path
    - node-agent-report.timer
    - node-agent-rollout.timer
    - node-agent-renew.timer
  phase: units
systemd daemon-reload:
  kind: daemon-reload
  title: systemd has the units
  needs:
    - /etc/systemd/system/etcd.service
    - /etc/systemd/system/node-agent-backup.service
    - /etc/systemd/system/node-agent-backup.timer
    - /etc/systemd/system/node-agent-controller.service
    - /etc/systemd/system/node-agent-spread-dns.service
    - /etc/systemd/system/node-agent-spread-dns.timer
    - /etc/systemd/system/containerd.service
    - /etc/systemd/system/kubelet.service
    - /etc/systemd/system/kube-proxy.service
    - /etc/systemd/system/kube-proxy-rotation.path
    - /etc/systemd/system/kube-proxy-rotation.service
    - /etc/systemd/system/node-agent-report.service
    - /etc/systemd/system/node-agent-report.timer
    - /etc/systemd/system/node-agent-rollout.service
    - /etc/systemd/system/node-agent-rollout.timer
    - /etc/systemd/system/node-agent-renew.service
    - /etc/systemd/system/node-agent-renew.timer
    - /etc/systemd/system/kubernetes.target
  restartOn:
    - /etc/systemd/system/etcd.service
    - /etc/systemd/system/node-agent-backup.service
    - /etc/systemd/system/node-agent-backup.timer
    - /etc/systemd/system/node-agent-controller.service
    - /etc/systemd/system/node-agent-spread-dns.service
    - /etc/systemd/system/node-agent-spread-dns.timer
    - /etc/systemd/system/containerd.service
    - /etc/systemd/system/kubelet.service
    - /etc/systemd/system/kube-proxy.service
    - /etc/systemd/system/kube-proxy-rotation.path
    - /etc/systemd/system/kube-proxy-rotation.service
    - /etc/systemd/system/node-agent-report.service
    - /etc/systemd/system/node-agent-report.timer
    - /etc/systemd/system/node-agent-rollout.service
    - /etc/systemd/system/node-agent-rollout.timer
    - /etc/systemd/system/node-agent-renew.service
    - /etc/systemd/system/node-agent-renew.timer
    - /etc/systemd/system/kubernetes.target
  enabled:
    - etcd.service
    - node-agent-backup.timer
    - node-agent-controller.service
    - node-agent-spread-dns.timer
    - containerd.service
    - kubelet.service
    - kube-proxy.service
    - kube-proxy-rotation.path
    - node-agent-report.timer
    - node-agent-rollout.timer
    - node-agent-renew.timer
    - kubernetes.target
  phase: units
