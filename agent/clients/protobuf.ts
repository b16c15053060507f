/** As much of Protocol Buffers as CRI's replies need: whole numbers, text and nested messages. */
export class Message {
  private readonly fields = new Map<number, (bigint | Buffer)[]>();

  constructor(bytes: Buffer) {
    let offset = 0;
    const take = (length: number): Buffer => {
      if (length > bytes.length - offset) throw new Error("a protobuf message ends early");
      offset += length;
      return bytes.subarray(offset - length, offset);
    };
    const varint = (): bigint => {
      let value = 0n;
      for (let shift = 0n; shift < 70n; shift += 7n) {
        const byte = take(1).readUInt8();
        value |= BigInt(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
      }
      throw new Error("a protobuf number is too long");
    };
    const readers: Record<number, () => bigint | Buffer> = {
      0: varint,
      1: () => take(8),
      2: () => take(Number(varint())),
      5: () => take(4),
    };

    while (offset < bytes.length) {
      const tag = Number(varint());
      const read = readers[tag % 8];
      if (!read) throw new Error(`a protobuf field has the unknown type ${tag % 8}`);
      const values = this.fields.get(Math.floor(tag / 8)) ?? [];
      values.push(read());
      this.fields.set(Math.floor(tag / 8), values);
    }
  }

  number(field: number): number {
    return Number(this.fields.get(field)?.findLast((value) => typeof value === "bigint") ?? 0);
  }

  text(field: number): string {
    return this.texts(field).at(-1) ?? "";
  }

  texts(field: number): string[] {
    return this.buffers(field).map(String);
  }

  child(field: number): Message {
    return new Message(this.buffers(field).at(-1) ?? Buffer.alloc(0));
  }

  children(field: number): Message[] {
    return this.buffers(field).map((bytes) => new Message(bytes));
  }

  map(field: number): Record<string, string> {
    return Object.fromEntries(this.children(field).map((entry) => [entry.text(1), entry.text(2)]));
  }

  private buffers(field: number): Buffer[] {
    return (this.fields.get(field) ?? []).filter((value) => typeof value !== "bigint");
  }
}

/** Text, or a message that is already encoded. */
export function textField(field: number, text: string | Buffer): Buffer {
  const bytes = Buffer.from(text);
  return Buffer.concat([encodeVarint(field * 8 + 2), encodeVarint(bytes.length), bytes]);
}

function encodeVarint(value: number): Buffer {
  return value < 0x80 ? Buffer.of(value) : Buffer.concat([Buffer.of((value & 0x7f) | 0x80), encodeVarint(value >>> 7)]);
}
