import { run } from "../../clients/process.ts";
import { unitState } from "../../clients/systemd.ts";
import { unique } from "../../data.ts";
import { type Kind, type Placement, place, type Resource } from "../resource.ts";

/** Warns of keys that the kubelet ignores. They differ by version, so its own log is the only sure list. */
export function knownSettings(placement: Placement): Resource {
  return place("known-settings", "the kubelet knows its settings", placement);
}

export const knownSettingsKind: Kind = {
  observe: async (_resource, { changedInputs }) =>
    changedInputs.length > 0 ? { action: "run", onlyChecks: true } : undefined,

  async apply(_resource, { signal, warn }) {
    const { invocation } = await unitState("kubelet.service", signal);
    const args = [`_SYSTEMD_INVOCATION_ID=${invocation}`, "--output=cat", "--quiet"];
    const keys = unknownFields((await run("journalctl", args, { signal, timeoutMs: 5000 })).stdout);
    if (keys.length > 0) warn(`the kubelet ignores ${keys.join(", ")}; check the spelling in [kubelet.config]`);
  },
};

export function unknownFields(log: string): string[] {
  return unique([...log.matchAll(/unknown field \\*"([\w.]+)/g)].map(([, key = ""]) => key));
}
