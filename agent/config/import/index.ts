import type { ConfigSource } from "../envelopes/unwrap.ts";
import { unreadable } from "../problems.ts";
import type { ForeignFormat } from "./format.ts";

export function asSource(name: string, _format: ForeignFormat, _text: string): ConfigSource {
  throw unreadable(name, "not yet");
}
