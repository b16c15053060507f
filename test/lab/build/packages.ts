import { mkdir, readdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { sha256 } from "../../../agent/data.ts";
import { must } from "../command.ts";
import { cached } from "./cache.ts";
import { debianArchive } from "./host.ts";

const PACKAGES = [
  ...["openssh-server", "xfsprogs", "fdisk", "sudo", "iptables", "gpg", "gpg-agent", "haproxy"],
  ...["dnf", "dnf-plugins-core", "rpm", "createrepo-c"],
];

/** A flat, unsigned apt repository with some of Debian's own packages and all that they depend on. */
export async function buildAptRepository(): Promise<string> {
  const directory = await cached({ name: "apt-repository", sources: [import.meta.path] }, async (directory) => {
    const repository = join(directory, "repository");
    await mkdir(repository);
    await must([
      ...["unshare", "--mount", "--propagation=private", "mmdebstrap", "--mode=root", "--skip=chroot/mount/dev"],
      ...["--variant=extract", `--include=${PACKAGES.join(",")}`],
      '--extract-hook=cp "$1"/var/cache/apt/archives/*.deb "$1/../repository"',
      ...["trixie", join(directory, "root"), ...(await debianArchive())],
    ]);
    await must(["rm", "-rf", "--one-file-system", join(directory, "root")]);

    const stanzas: string[] = [];
    for (const saved of await readdir(repository)) {
      // A version's epoch is saved as "%3a", which would not survive a URL.
      const name = saved.replaceAll("%", "_");
      const bytes = await Bun.file(join(repository, saved)).bytes();
      await rename(join(repository, saved), join(repository, name));
      const control = await must(["dpkg-deb", "--field", join(repository, name)]);
      stanzas.push(`${control}\nFilename: ./${name}\nSize: ${bytes.length}\nSHA256: ${sha256(bytes)}\n`);
    }
    await writeFile(join(repository, "Packages"), stanzas.join("\n"));
  });
  return join(directory, "repository");
}
