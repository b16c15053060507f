// Programs that take what the agent needs. Each is waited for by a sign that does not compete with it.
import { eventually } from "./eventually.ts";
import type { LabNode } from "./node/node.ts";

/** Until `squatter.service` is stopped. */
export async function takePort(node: LabNode, port: number): Promise<void> {
  await node.sh(`systemd-run --unit=squatter systemd-socket-activate --accept --listen=${port} true`);
  await eventually(`port ${port} to be taken`, () => node.sh(`ss -Hltn sport = :${port}`));
}

/** Until `updates.service` is stopped. */
export async function takeDpkgLock(node: LabNode): Promise<void> {
  // dpkg's locks are fcntl's, which flock(1) does not take. 7 is F_SETLKW, and 1 is F_WRLCK.
  const script = `open my $file, ">", "/var/lib/dpkg/lock-frontend";
    fcntl($file, 7, my $lock = pack("s x30", 1)) or die; mkdir "/run/dpkg-locked"; sleep 600`;
  await node.sh(`systemd-run --unit=updates perl -e '${script}'`);
  await eventually("dpkg's lock to be taken", () => node.exists("/run/dpkg-locked"));
}
