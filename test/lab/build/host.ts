import { existsSync } from "node:fs";
import { HOST_PATH, must } from "../command.ts";
import { lockPart } from "./cache.ts";

const PACKAGE_OF_PROGRAM = {
  mmdebstrap: "mmdebstrap",
  ip: "iproute2",
  ps: "procps",
  curl: "curl",
  openssl: "openssl",
};
const KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";

/** Installs the few tools that the lab runs on the host. None of them brings a service. */
export async function installHostTools(packageOfProgram: Record<string, string> = PACKAGE_OF_PROGRAM): Promise<void> {
  await using _lock = await lockPart("host-tools");
  const missing = Object.entries(packageOfProgram)
    .filter(([program]) => !Bun.which(program, { PATH: HOST_PATH }))
    .map(([, name]) => name);
  if (!existsSync(KEYRING)) missing.push("debian-archive-keyring");
  if (missing.length === 0) return;
  if (!Bun.which("apt-get", { PATH: HOST_PATH })) throw new Error(`The lab needs ${missing.join(", ")} installed.`);
  console.error(`lab: installing ${missing.join(", ")}`);
  await must(["apt-get", "update", "-qq"]);
  await must(["apt-get", "install", "-y", "-qq", "--no-install-recommends", ...missing], {
    env: { DEBIAN_FRONTEND: "noninteractive", NEEDRESTART_SUSPEND: "1" },
  });
}

/** The host's own Debian archive, as mmdebstrap's last arguments; none on another distribution. */
export async function debianArchive(): Promise<string[]> {
  if (!/^ID="?debian"?$/m.test(await Bun.file("/etc/os-release").text())) return [];
  const query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"];
  if ((await must(query)) === "") await must(["apt-get", "update", "-qq"]);
  const archive = (await must(query)).split("\n").filter(Boolean).slice(0, 1);
  // mmdebstrap ignores the host's apt settings, and a host whose archive is a snapshot says so with this one.
  const expiry = await must(["apt-config", "dump", "Acquire::Check-Valid-Until"]);
  return expiry ? [...archive, `--aptopt=${expiry}`] : archive;
}
