import { statLink } from "../../clients/files.ts";
import { mustRun } from "../../clients/must.ts";
import { run } from "../../clients/process.ts";
import type { Kind, Resource } from "../resource.ts";
import { place } from "../resource.ts";

/** udev has read our rules, and has applied them to the devices that were already there. */
export function udevRulesApplied(rules: Resource[]): Resource {
  return place("udev", "udev rules", { restartOn: rules });
}

export const udevKind: Kind = {
  observe: async (_resource, { changedInputs }) => (changedInputs.length > 0 ? { action: "run" } : undefined),

  async apply(_resource, { signal, warn }) {
    if (!(await statLink("/run/udev/control")))
      return warn("udev is not running, so kernel.udev_rules has no effect yet");
    const cause = {
      id: "udev-failed",
      summary: "udev would not take the rules",
      remedy: "See `journalctl -u systemd-udevd`.",
    };
    await mustRun(["udevadm", "control", "--reload"], cause, { signal });
    await mustRun(["udevadm", "trigger", "--action=change"], cause, { signal });
    // One slow device is no reason to fail; a disk that a rule names is waited for by itself.
    await run("udevadm", ["settle", "--timeout=30"], { signal });
  },
};
