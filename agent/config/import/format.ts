export type ForeignFormat = "kube-env" | "kubelet-config" | "kubeadm" | "heat-params";

/** Told by lines that TOML cannot have. */
export function foreignFormat(text: string): ForeignFormat | undefined {
  const first = /^[ \t]*(?!#|---)\S.*/m.exec(text)?.[0] ?? "";
  if (/^\s*(export\s+)?[A-Z][A-Z0-9_]*=/.test(first) && /^\s*(export\s+)?(KUBE_\w+|ETCD_\w+|TLS_DISABLED)=/m.test(text))
    return "heat-params";
  if (/^\s*[A-Z][A-Z0-9_]*:(\s|$)/.test(first)) return "kube-env";
  if (!/^\s*(\{|\w+:(\s|$))/.test(first)) return undefined;
  if (/apiVersion"?:\s*["']?kubeadm\.k8s\.io/.test(text)) return "kubeadm";
  return /kind"?:\s*["']?KubeletConfiguration/.test(text) ? "kubelet-config" : undefined;
}
