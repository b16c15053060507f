import type { FileHandle } from "node:fs/promises";

const CHUNK_BYTES = 256 * 1024;

/** Lets one reader follow a file while it is written. */
export class GrowingFile {
  size = 0;
  private ended = false;
  private wake?: () => void;
  private readonly handle: FileHandle;

  constructor(handle: FileHandle) {
    this.handle = handle;
  }

  /** Call it once the bytes are written. */
  grewTo(size: number): void {
    this.size = size;
    this.wake?.();
  }

  end(): void {
    this.ended = true;
    this.wake?.();
  }

  async *follow(start = 0): AsyncGenerator<Buffer> {
    for (let position = start; position < this.size || !this.ended; ) {
      if (position >= this.size) {
        await new Promise<void>((resolve) => {
          this.wake = resolve;
        });
        continue;
      }
      const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, this.size - position));
      const { bytesRead } = await this.handle.read(buffer, 0, buffer.length, position);
      if (bytesRead === 0) return;
      position += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  }
}
