/** The tables that describe the machine under the node. */
export const machineTables = {};
