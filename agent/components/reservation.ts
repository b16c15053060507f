/** What the kubelet keeps from pods for itself, the runtime and the system. */

type Tiers = [size: number, share: number][];

const MIB = 1024 * 1024;
const ALL = Number.POSITIVE_INFINITY;

/** GKE's published shares. CPU is in millicores, memory in MiB. */
const CPU_TIERS: Tiers = [
  [1000, 0.06],
  [1000, 0.01],
  [2000, 0.005],
  [ALL, 0.0025],
];
const MEMORY_TIERS: Tiers = [
  [4000, 0.25],
  [4000, 0.2],
  [8000, 0.1],
  [112_000, 0.06],
  [ALL, 0.02],
];

export function reservation(cpus: number, memoryBytes: number): { cpu: string; memory: string } {
  const memory = memoryBytes / MIB;
  // A quarter of a small machine would leave too little for the pods that it was bought for.
  const cap = Math.max(100, (memory - 1024) / 3);
  return {
    cpu: `${tiered(cpus * 1000, CPU_TIERS)}m`,
    memory: `${Math.min(tiered(memory, MEMORY_TIERS), Math.floor(cap))}Mi`,
  };
}

function tiered(capacity: number, tiers: Tiers): number {
  let left = capacity;
  let reserved = 0;
  for (const [size, share] of tiers) {
    reserved += Math.min(left, size) * share;
    left -= Math.min(left, size);
  }
  return Math.floor(reserved);
}
