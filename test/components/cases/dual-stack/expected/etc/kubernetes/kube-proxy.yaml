# Written by Node Agent, which undoes edits to this file. Change its config instead.
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clusterCIDR: 10.244.0.0/16,fd00:244::/56
mode: nftables
clientConnection:
  kubeconfig: /etc/kubernetes/kubelet.conf
hostnameOverride: node-1
