/** Like nodes, each lent to one test at a time. A fault's test mostly waits, so several can run side by side. */
export interface Pool<Node> {
  lend<T>(use: (node: Node) => Promise<T>): Promise<T>;
}

/** A node whose test failed may still be broken, so another takes its place. */
export async function createPool<Node extends { remove(): Promise<void> }>(
  size: number,
  make: (serial: number) => Promise<Node>,
): Promise<Pool<Node>> {
  let made = 0;
  const idle: Promise<Node>[] = Array.from({ length: size }, () => make(++made));
  const waiting: ((node: Promise<Node>) => void)[] = [];
  const take = () => idle.shift() ?? new Promise<Node>((resolve) => waiting.push(resolve));
  const give = (node: Promise<Node>) => (waiting.length > 0 ? waiting.shift()?.(node) : idle.push(node));
  await Promise.all(idle);

  return {
    async lend(use) {
      let next = take();
      try {
        const node = await next;
        return await use(node).catch(async (error) => {
          next = node.remove().then(() => make(++made));
          await next;
          throw error;
        });
      } finally {
        give(next);
      }
    },
  };
}
