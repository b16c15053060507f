import { z } from "zod";
import { entryName } from "./machine-values.ts";
import { list, table, tableOf, text } from "./values.ts";

/** As sysctl.d reads a key: whichever of dot and slash comes first is the separator. */
export function sysctlPath(key: string): string {
  return /^\w+\//.test(key) ? key : key.replace(/[./]/g, (mark) => (mark === "." ? "/" : "."));
}

const sysctlKey = text(
  'a quoted key such as "vm.max_map_count"',
  (key) => /^\w+[./]/.test(key) && /^\w+(\/\w[\w.@:-]*)+$/.test(sysctlPath(key)),
);

// A backslash at the end would join the next line of the file to this one.
const sysctlValue = z.union([z.int(), text("text on one line, with no backslash", /^[^\\\p{Cc}]+$/u)], {
  error: "a whole number or text (a key with dots needs quotes)",
});

const moduleName = text("a module's name", /^\w[\w-]*$/).overwrite((name) => name.replaceAll("-", "_"));

const udevRules = text("udev rules", /^(\P{Cc}|[\t\r\n])+$/u).overwrite((rules) => rules.replace(/\r+\n?/g, "\n"));

export const kernel = table({
  modules: list(moduleName).default([]).describe("Modules to load, now and at each boot."),
  sysctls: tableOf(sysctlKey, sysctlValue).default({}).describe("Settings to make, now and at each boot."),
  udev_rules: tableOf(entryName, udevRules)
    .default({})
    .describe('Rules by the name of their file: `"90-rbd"` is /etc/udev/rules.d/90-rbd.rules.'),
}).describe("The kernel. See [the machine](machine.md#kernel).");
