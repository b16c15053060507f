import { expect, test } from "bun:test";
import { existsSync, mkdirSync, readFileSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openStore } from "../../agent/clients/download/store.ts";
import { renderNode } from "../../agent/components/node.ts";
import { openLedger } from "../../agent/engine/ledger.ts";
import { Progress } from "../../agent/engine/progress.ts";
import { STATE_DIR, STORE_DIR } from "../../agent/lib/paths.ts";
import { bakedSource } from "../../agent/resources/custom/fetched-file.ts";
import { openBundle, packBundle } from "../../agent/workflows/bake/bundle.ts";
import { installInImage } from "../../agent/workflows/bake/install.ts";
import { leftToFetch, needsOf } from "../../agent/workflows/bake/needs.ts";
import { refuseUsedMachine } from "../../agent/workflows/bake/target.ts";
import { bakeInto } from "../../agent/workflows/bake.ts";
import { isAgentsNode } from "../../agent/workflows/reset/policy.ts";
import { DIGEST } from "../support/config.ts";
import { tempDirectory } from "../support/directory.ts";
import { digestOf } from "../support/downloads.ts";
import { nodeOf } from "../support/render.ts";

const jobOf = (node) => ({
  node,
  progress: new Progress(String),
  signal: new AbortController().signal,
  scratch: tempDirectory(),
});

function published(content) {
  const url = `file://${tempDirectory({ served: content })}/served`;
  return `{ urls = "${url}", sha256 = "${digestOf(content).hex}" }`;
}

/** Without the programs, whose URLs are upstream's. */
function localNeeds(node) {
  const needs = needsOf(node, { pull: false });
  return { ...needs, artifacts: needs.artifacts.filter(({ source }) => source.urls[0].startsWith("file:")) };
}

async function throughBundle(needs, node) {
  const path = join(tempDirectory(), "site.tar");
  const bytes = Buffer.concat(await Array.fromAsync(await packBundle(needs, jobOf(node))));
  await Bun.write(path, bytes);
  return openBundle(`${path}#sha256=${digestOf(bytes).hex}`, jobOf(node));
}

test("a file with a digest reaches the image's store, through a bundle too", async () => {
  const from = published("motd");
  const node = nodeOf(`files."/etc/a" = ${from}\nfiles."/etc/b" = ${from}`);
  const wanted = bakedSource(renderNode(node).find(({ id }) => id === "/etc/b"));
  for (const needs of [localNeeds(node), await throughBundle(localNeeds(node), node)]) {
    const root = tempDirectory();
    await bakeInto(root, needs, jobOf(node));
    expect(await openStore(join(root, STORE_DIR)).find(wanted)).toBeDefined();
  }
});

test("a private file, and one with no digest, are left for the first boot with a warning", () => {
  const node = nodeOf(`[files]
    "/etc/key" = { urls = "https://a.test/key", sha256 = "${DIGEST}", secret = true }
    "/etc/plain" = { urls = "https://a.test/plain", secret = false }
    "/etc/public" = { urls = "https://b.test/public", sha256 = "${DIGEST}", secret = false }`);
  const needs = JSON.stringify(needsOf(node, { pull: false }));
  expect(needs).toContain("https://b.test/public");
  expect(needs).not.toContain("a.test");
  expect(leftToFetch(node)).toEqual([
    "/etc/key is private, so the first boot downloads it",
    "/etc/plain has no digest, so the first boot downloads it",
  ]);
});

test.each(['disks.images = { device = "/dev/vdb", mount = "/var/lib/containerd" }', 'runtime.kind = "docker"'])(
  "with %s, images stay as tars that the first boot imports",
  async (setting) => {
    const node = nodeOf(`${setting}\nruntime.images.app = ${published("app")}`);
    const maker = nodeOf(`runtime.images.app = ${published("app")}\nruntime.images.more = ${published("more")}`);
    const root = tempDirectory();
    const baked = await bakeInto(root, await throughBundle(localNeeds(maker), maker), jobOf(node));

    const [more, app, ...others] = renderNode({ ...node, baked }).filter(({ kind }) => kind === "image");
    expect([app.id, app.baked, others]).toEqual(["image app", undefined, []]);
    expect(await openStore(join(root, STORE_DIR)).find(app.tar)).toBeDefined();
    expect(readFileSync(join(root, more.tar), "utf8")).toBe("more");
    expect(existsSync(join(root, "var/lib/containerd"))).toBe(false);
  },
);

async function bakedRoot(root, kubelet) {
  const node = nodeOf(`artifacts.kubelet = ${published(kubelet).replace("{", '{ version = "1.34.3",')}`);
  const job = jobOf(node);
  await installInImage(root, await bakeInto(root, localNeeds(node), job), job);
  return openLedger(join(root, STATE_DIR));
}

test("a mounted image gets links as its machines will see them, and can be baked again", async () => {
  const root = tempDirectory();
  for (const content of ["first", "second"]) {
    const ledger = await bakedRoot(root, content);
    const switchLink = `${STATE_DIR}/current/kubelet`;
    expect(readlinkSync(join(root, "usr/local/bin/kubelet"))).toBe(`${switchLink}/kubelet`);
    expect(readFileSync(join(root, readlinkSync(join(root, switchLink)), "kubelet"), "utf8")).toBe(content);
    expect([isAgentsNode(ledger), await refuseUsedMachine(root)]).toEqual([false, undefined]);
    expect(JSON.stringify([...ledger.entries])).not.toContain(root);
    expect(
      ["kubelet", "kube-proxy", "node-agent-masquerade"].map(
        (name) => ledger.entries.get(`/etc/systemd/system/${name}.service`).baked,
      ),
    ).toEqual(["needed", "optional", "optional"]);
  }
});

test("the image's own file is kept for a reset, also one that a later step put over a baked one", async () => {
  const root = tempDirectory();
  const path = "/etc/containerd/config.toml";
  mkdirSync(join(root, "etc/containerd"), { recursive: true });
  for (const own of ["version = 2", "version = 3 # a later step's"]) {
    writeFileSync(join(root, path), own);
    const { copy } = (await bakedRoot(root, "kubelet")).entries.get(path).state.claims[path];
    expect(readFileSync(join(root, copy), "utf8")).toBe(own);
    expect(readFileSync(join(root, path), "utf8")).toContain("sandbox_image");
  }
});

test("a directory that is a link out of the image is left to the first boot", async () => {
  const [root, outside] = [tempDirectory(), tempDirectory()];
  mkdirSync(join(root, "etc"));
  symlinkSync(outside, join(root, "etc/containerd"));
  const { entries } = await bakedRoot(root, "kubelet");
  expect([entries.has("/etc/containerd/config.toml"), existsSync(join(outside, "config.toml"))]).toEqual([
    false,
    false,
  ]);
});

test("a link of the state directory that leads out of the image is refused", async () => {
  const [root, outside] = [tempDirectory(), tempDirectory()];
  mkdirSync(join(root, STATE_DIR), { recursive: true });
  symlinkSync(outside, join(root, STATE_DIR, "current"));
  await expect(bakedRoot(root, "kubelet")).rejects.toThrow("leads out of");
  expect(existsSync(join(outside, "kubelet"))).toBe(false);
});
