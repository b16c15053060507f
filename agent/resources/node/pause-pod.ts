/** The file of `up`'s proof and of doctor's test pod alike, so that `up` clears away what a killed doctor left. */
export const PAUSE_POD_FILE = "node-agent-proof.json";

/** JSON is YAML. It meets the restricted Pod Security level, so that any cluster accepts its mirror pod. */
export function pauseManifest(name: string, image: string, annotations?: Record<string, string>): string {
  const securityContext = {
    runAsNonRoot: true,
    runAsUser: 65535,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ["ALL"] },
    seccompProfile: { type: "RuntimeDefault" },
  };
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, namespace: "kube-system", annotations },
    spec: {
      terminationGracePeriodSeconds: 0,
      dnsPolicy: "Default",
      tolerations: [{ operator: "Exists" }],
      containers: [{ name: "pause", image, imagePullPolicy: "IfNotPresent", securityContext }],
    },
  });
}
