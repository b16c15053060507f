import type { Kinds } from "../resource.ts";
import { accountKind, groupKind, groupMemberKind } from "./accounts.ts";
import { authorizedKeysKind } from "./authorized-keys.ts";
import { filesystemKind } from "./filesystem.ts";
import { growthKind } from "./growth.ts";
import { holdDuringRunKind, holdKind } from "./holds.ts";
import { mountKind } from "./mount.ts";
import { hostToolsKind, packagesKind, repositoryKeyKind } from "./packages.ts";
import { settingKind } from "./setting.ts";
import { sshdKind } from "./sshd.ts";
import { udevKind } from "./udev.ts";

export const MACHINE_KINDS: Kinds = {
  account: accountKind,
  "authorized-keys": authorizedKeysKind,
  filesystem: filesystemKind,
  group: groupKind,
  "group-member": groupMemberKind,
  growth: growthKind,
  hold: holdKind,
  "hold-during-run": holdDuringRunKind,
  "host-tools": hostToolsKind,
  mount: mountKind,
  packages: packagesKind,
  "repository-key": repositoryKeyKind,
  setting: settingKind,
  sshd: sshdKind,
  udev: udevKind,
};
