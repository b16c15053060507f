import { dirname } from "node:path";
import { itemsOf } from "../../config/flag-values.ts";
import { keepsAuditLog } from "../../config/rules/control-plane.ts";
import type { Volume } from "../../config/schema/control-plane.ts";
import type { Flags } from "../../config/schema/values.ts";
import { wasKubeadms } from "../../facts/installed.ts";
import { hostOf, nthAddress } from "../../lib/cidr.ts";
import { unique } from "../../lib/data.ts";
import { file } from "../../resources/file.ts";
import { PKI_DIR } from "../../resources/pki/layout.ts";
import type { Resource } from "../../resources/resource.ts";
import { ETCD_PORTS, etcdUrl } from "../etcd/addresses.ts";
import { toYaml } from "../formats/text.ts";
import type { ControlPlanePki } from "../pki/index.ts";
import type { NodeSpec } from "../spec.ts";
import type { Part } from "./part.ts";
import { admissionConfig, podSecurityLevel } from "./pod-security.ts";

interface Option {
  flags: Partial<Flags>;
  files: Resource[];
  volumes: Volume[];
}

const NOTHING: Option = { flags: {}, files: [], volumes: [] };

export function apiNames(node: NodeSpec): string[] {
  const { extra_names: extra, virtual_ip: virtualIp } = node.config.control_plane;
  return unique([
    ...["kubernetes", "kubernetes.default", "kubernetes.default.svc", `kubernetes.default.svc.${node.dnsDomain}`],
    ...(node.serviceCidrs ?? []).slice(0, 1).map((range) => nthAddress(range, 1)),
    ...[node.name, node.ip],
    hostOf(node.sharedApi),
    ...(virtualIp ? [virtualIp] : []),
    ...extra,
  ]);
}

export function apiServer(node: NodeSpec, pki: ControlPlanePki): { part: Part; files: Resource[] } {
  const { port, anonymous, api_server: settings } = node.config.control_plane;
  const { endpoints } = node.config.etcd;
  const options = [audit(node), podSecurity(node), oidc(node)];
  const files = options.flatMap((option) => option.files);

  const flags = {
    "advertise-address": node.ip,
    "secure-port": port,
    "service-cluster-ip-range": node.serviceCidrs?.join(","),
    "allow-privileged": true,
    profiling: false,
    // Open watches would hold a shutdown for a minute, and the controllers would lose their leases meanwhile.
    "shutdown-send-retry-after": true,
    "shutdown-watch-termination-grace-period": "1s",

    "tls-cert-file": pki.apiserver.certPath,
    "tls-private-key-file": pki.apiserver.keyPath,
    "client-ca-file": pki.ca.certPath,
    // The API server refuses this flag beside a file that has its own rules for anonymous requests.
    "anonymous-auth": anonymous && "authentication-config" in settings.flags ? undefined : anonymous,
    "enable-bootstrap-token-auth": true,
    "authorization-mode": "Node,RBAC",
    "encryption-provider-config": pki.encryption.path,
    "service-account-issuer": `https://kubernetes.default.svc.${node.dnsDomain}`,
    "service-account-key-file": pki.serviceAccount.publicKeyPath,
    "service-account-signing-key-file": pki.serviceAccount.keyPath,
    // A projected token would otherwise stay valid for a year, whatever its pod asks for.
    "service-account-extend-token-expiration": false,

    "etcd-servers": endpoints.join(",") || etcdUrl(node, "127.0.0.1", ETCD_PORTS.client),
    "etcd-cafile": pki.etcdCa?.certPath,
    "etcd-certfile": pki.etcdClient?.certPath,
    "etcd-keyfile": pki.etcdClient?.keyPath,
    "kubelet-client-certificate": pki.kubeletClient.certPath,
    "kubelet-client-key": pki.kubeletClient.keyPath,
    "kubelet-certificate-authority": verifiesKubelets(node) ? pki.ca.certPath : undefined,
    "kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",

    "proxy-client-cert-file": pki.frontProxyClient.certPath,
    "proxy-client-key-file": pki.frontProxyClient.keyPath,
    "requestheader-client-ca-file": pki.frontProxyCa.certPath,
    "requestheader-allowed-names": "front-proxy-client",
    "requestheader-username-headers": "X-Remote-User",
    "requestheader-group-headers": "X-Remote-Group",
    "requestheader-extra-headers-prefix": "X-Remote-Extra-",
    ...Object.assign({}, ...options.map((option) => option.flags)),
  };
  const credentials = [
    pki.ca,
    pki.apiserver,
    pki.encryption,
    pki.serviceAccount,
    pki.kubeletClient,
    pki.frontProxyCa,
    pki.frontProxyClient,
    pki.etcdCa,
    pki.etcdClient,
  ];
  const part: Part = {
    name: "kube-apiserver",
    flags,
    inputs: [...credentials.filter((each) => each !== undefined), ...files],
    volumes: [{ path: PKI_DIR, read_only: true }, ...options.flatMap((option) => option.volumes)],
    cpu: "250m",
    address: { host: node.ip, port },
    probe: { url: `${node.localApi}/readyz`, as: "admin" },
    // A node's rights come from the Node authorizer, so it need not wait the second that the default roles take.
    earlyProbe: { url: `${node.localApi}/readyz/informer-sync`, as: "admin" },
    openChecks: anonymous,
    afterUnit: "etcd.service",
    settings: { ...settings, flags: withNodeRestriction(settings.flags) },
  };
  return { part, files };
}

/** The workers of a cluster that kubeadm made have self-signed certificates, unless its config says otherwise. */
export function verifiesKubelets({ config, installed, issuesServing }: NodeSpec): boolean {
  const selfSigned = wasKubeadms(installed) && !config.kubelet.config.serverTLSBootstrap;
  return issuesServing && !selfSigned && !("kubelet-certificate-authority" in config.control_plane.api_server.flags);
}

/** A list of plugins in the config must not drop NodeRestriction. */
function withNodeRestriction(flags: Flags): Flags {
  // That deprecated flag names every plugin, and excludes the others.
  if ("admission-control" in flags) return flags;
  const ours = itemsOf(flags, "disable-admission-plugins").includes("NodeRestriction") ? [] : ["NodeRestriction"];
  const plugins = unique([...ours, ...itemsOf(flags, "enable-admission-plugins")]);
  return { ...flags, "enable-admission-plugins": plugins.join(",") };
}

/** Metadata only, so that no Secret's content can reach the log. */
const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [
    { level: "None", nonResourceURLs: ["/healthz*", "/livez*", "/readyz*", "/version"] },
    {
      level: "None",
      resources: [
        { group: "coordination.k8s.io", resources: ["leases"] },
        { group: "", resources: ["events"] },
      ],
    },
    // Each node asks every minute whether a rollout has a task for it.
    { level: "None", userGroups: ["system:nodes"], verbs: ["get"], resources: [{ group: "", resources: ["nodes"] }] },
    { level: "Metadata" },
  ],
};

function audit(node: NodeSpec): Option {
  const { policy, path, max_age_days: days, max_files: kept } = node.config.control_plane.audit;
  if (!keepsAuditLog(node.config)) return NOTHING;
  const policyFile = file("/etc/kubernetes/audit/policy.yaml", policy ? node.textOf(policy) : toYaml(AUDIT_POLICY));
  return {
    flags: {
      "audit-policy-file": policyFile.path,
      "audit-log-path": path,
      "audit-log-maxage": days,
      "audit-log-maxbackup": kept,
      "audit-log-maxsize": 100,
      // The user's own tools may read the rotated files of a log that the config asked for.
      "audit-log-compress": node.config.control_plane.audit.enabled ? undefined : true,
    },
    files: [policyFile],
    volumes: [
      { path: dirname(policyFile.path), read_only: true },
      { path: dirname(path), read_only: false },
    ],
  };
}

function podSecurity(node: NodeSpec): Option {
  const level = podSecurityLevel(node);
  if (!level) return NOTHING;
  const config = file("/etc/kubernetes/pod-security/admission.yaml", toYaml(admissionConfig(level)));
  return {
    flags: { "admission-control-config-file": config.path },
    files: [config],
    volumes: [{ path: dirname(config.path), read_only: true }],
  };
}

function oidc(node: NodeSpec): Option {
  const { issuer_url: issuer, ca, ...settings } = node.config.control_plane.oidc;
  if (!issuer) return NOTHING;
  const files = ca ? [file(`${PKI_DIR}/oidc-ca.crt`, node.textOf(ca))] : [];
  const flags = {
    "oidc-issuer-url": issuer,
    "oidc-client-id": settings.client_id,
    "oidc-username-claim": settings.username_claim,
    "oidc-username-prefix": settings.username_prefix,
    "oidc-groups-claim": settings.groups_claim,
    "oidc-groups-prefix": settings.groups_prefix,
    "oidc-ca-file": files[0]?.path,
  };
  return { flags, files, volumes: [] };
}
