import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http2";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { connectCri } from "../../agent/clients/cri.ts";
import { connectEtcd } from "../../agent/clients/etcd.ts";
import { Message, textField } from "../../agent/clients/protobuf.ts";
import { openSnapshot } from "../../agent/resources/etcd/snapshot.ts";
import { framesOf, snapshotOf } from "../support/snapshots.ts";
import { damage, edits } from "./damage.ts";
import { fuzz } from "./fuzz.ts";

const { signal } = new AbortController();
/** The callers of these clients wrap what they throw, so a refusal is a plain Error, in the client's own words. */
const isRefusal = (error) => error.constructor === Error && /^(a protobuf|the reply)/.test(error.message);

/** Fields by number: a small number, a text or a message each. */
const { fields } = fc.letrec((tie) => ({
  fields: fc.array(fc.tuple(fc.integer({ min: 1, max: 8 }), tie("value")), { maxLength: 4 }),
  value: fc.oneof({ maxDepth: 3 }, fc.nat(3), fc.constantFrom("info", "null", "{", '{"pid":"1"}'), tie("fields")),
}));
const messages = fc.tuple(fields, edits(["\x08", "\x0a\x00", "\x80", "\x0a\xff\xff\xff\xff\x0f"]));

function encode(list) {
  const parts = list.map(([field, value]) => {
    if (typeof value === "number") return Buffer.of(field * 8, value);
    if (typeof value === "string") return textField(field, value);
    const inner = encode(value);
    return Buffer.concat([textField(field, " ".repeat(inner.length)).subarray(0, -inner.length || undefined), inner]);
  });
  return Buffer.concat(parts);
}

fuzz("a damaged protobuf message", {
  inputs: messages,
  runs: 500,
  parse([list, slips]) {
    const message = new Message(damage(encode(list), slips));
    return [1, 2, 3].map((field) => [message.number(field), message.text(field), message.map(field)]);
  },
  refuses: isRefusal,
});

let reply = Buffer.alloc(0);
const directory = mkdtempSync(join(tmpdir(), "node-agent-fuzz-"));
const runtime = createServer().listen(join(directory, "cri.sock"));
runtime.on("stream", (stream) => {
  stream.on("error", () => {}).resume();
  stream.respond({ ":status": 200, "content-type": "application/grpc" }, { waitForTrailers: true });
  stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" }));
  stream.end(reply);
});
const etcd = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response(reply) });
afterAll(async () => {
  runtime.close();
  await etcd.stop(true);
  rmSync(directory, { recursive: true });
});

const cri = connectCri(join(directory, "cri.sock"), signal);
const verbose = (info) => [
  [
    2,
    [
      [1, "info"],
      [2, info],
    ],
  ],
];

fuzz("a runtime's damaged reply", {
  inputs: fc.tuple(fc.constantFrom(...Object.keys(cri)), messages, fc.oneof(fc.constant([]), edits())),
  runs: 200,
  examples: ["null", "{"].map((info) => ["sandboxPid", [verbose(info), []], []]),
  parse([method, [list, slips], framingSlips]) {
    const body = damage(encode(list), slips);
    const header = Buffer.alloc(5);
    header.writeUInt32BE(body.length, 1);
    reply = damage(Buffer.concat([header, body]), framingSlips);
    return cri[method]("id");
  },
  refuses: isRefusal,
});

test("a reply that is cut between two pods is not taken for a shorter list", async () => {
  const pod = encode([[1, [[1, "id"]]]]);
  reply = Buffer.concat([Buffer.of(0, 0, 0, 0, 2 * pod.length), pod]);
  await expect(cri.sandboxes()).rejects.toThrow("not one whole");
  reply = Buffer.concat([reply, pod]);
  expect(await cri.sandboxes()).toHaveLength(2);
});

const FRAMES = framesOf(snapshotOf(1)).map((frame) => JSON.stringify(frame).replaceAll('":', '": '));

fuzz("a snapshot that etcd sends damaged", {
  inputs: edits(["null\n", '{"error": 1}\n', '{"result": {"blob": 1}}\n', "{}\n"]),
  examples: [
    [{ at: 0, cut: 0, put: '{"result": {"blob": 1}}\n' }],
    [{ at: 3, cut: 1, put: "x" }],
    [{ at: FRAMES[0].length + 3, cut: 1, put: "x" }],
  ],
  runs: 200,
  async parse(list) {
    reply = damage(`${FRAMES.join("\n")}\n`, list);
    await using client = connectEtcd({ endpoint: etcd.url.origin }, signal);
    await Array.fromAsync((await openSnapshot(client)).chunks);
  },
});
