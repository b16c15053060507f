import type { Expectations } from "../../../facts/expectations.ts";
import type { HostFacts } from "../../../facts/host.ts";
import type { Probe } from "../../../facts/probe.ts";
import type { Check } from "../../check.ts";

export interface HostContext {
  expect: Expectations;
  host: HostFacts;
  probe: Probe;
}

export type HostCheck = Check<HostContext>;
