packages:
  kind: packages
  needs: []
  manager: apt
  wanted: []
  tools:
    useradd: passwd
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
      - https://github.com/etcd-io/etcd/releases/download/v3.7.1/etcd-v3.7.1-linux-amd64.tar.gz
    checksumUrls:
      - https://github.com/etcd-io/etcd/releases/download/v3.7.1/SHA256SUMS
    digestOrigin: the published checksum file
    format: tar
  version: 3.7.1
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
  phase: etcd
the versions suit etcd's data:
  kind: data-versions-check
  needs:
    - etcd's data in /var/lib/etcd
  dataDirectory: /var/lib/etcd
  versions:
    etcd: 3.7.1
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
    certPath: /etc/kubernetes/pki/etcd/server.crt
    keyPath: /etc/kubernetes/pki/etcd/server.key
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
    certPath: /etc/kubernetes/pki/etcd/server.crt
    keyPath: /etc/kubernetes/pki/etcd/server.key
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
versions of etcd's data:
  kind: data-versions
  needs:
    - etcd answers
  dataDirectory: /var/lib/etcd
  versions:
    etcd: 3.7.1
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
    - node-agent-renew.timer
    - systemd daemon-reload
    - packages
    - /etc/node-agent/facts.env
    - /etc/network-environment
  name: kubernetes.target
  wants:
    - etcd.service
    - node-agent-backup.timer
    - node-agent-renew.timer
  phase: units
systemd daemon-reload:
  kind: daemon-reload
  title: systemd has the units
  needs:
    - /etc/systemd/system/etcd.service
    - /etc/systemd/system/node-agent-backup.service
    - /etc/systemd/system/node-agent-backup.timer
    - /etc/systemd/system/node-agent-renew.service
    - /etc/systemd/system/node-agent-renew.timer
    - /etc/systemd/system/kubernetes.target
  restartOn:
    - /etc/systemd/system/etcd.service
    - /etc/systemd/system/node-agent-backup.service
    - /etc/systemd/system/node-agent-backup.timer
    - /etc/systemd/system/node-agent-renew.service
    - /etc/systemd/system/node-agent-renew.timer
    - /etc/systemd/system/kubernetes.target
  enabled:
    - etcd.service
    - node-agent-backup.timer
    - node-agent-renew.timer
    - kubernetes.target
  phase: units
