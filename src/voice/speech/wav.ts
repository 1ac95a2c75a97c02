export function encodeWav(sound: Buffer, rate: number): Buffer {
  const header = Buffer.from("RIFF....WAVEfmt \x10\0\0\0\x01\0\x01\0........\x02\0\x10\0data....", "latin1");
  header.writeUInt32LE(sound.length + 36, 4);
  header.writeUInt32LE(rate, 24);
  header.writeUInt32LE(rate * 2, 28);
  header.writeUInt32LE(sound.length, 40);
  return Buffer.concat([header, sound]);
}

/** Returns the first channel of a WAV file as 16-bit samples at `wantedRate`. It also reads floating-point files. */
export function decodeWav(wav: Buffer, wantedRate: number): Buffer {
  const chunks = new Map<string, Buffer>();
  for (let at = 12; at + 8 <= wav.length && !chunks.has("data"); ) {
    const [name, size] = [wav.toString("latin1", at, at + 4), wav.readUInt32LE(at + 4)];
    // A streaming server does not know the data's size and writes 0 or the maximum. Both mean "to the end of the file".
    chunks.set(name, wav.subarray(at + 8, name === "data" && size === 0 ? undefined : at + 8 + size));
    at += 8 + size + (size % 2);
  }
  const [format, data] = [chunks.get("fmt "), chunks.get("data")];
  if (wav.toString("latin1", 8, 12) !== "WAVE" || !data || !format || format.length < 16)
    throw new Error("its answer is not a WAV file");
  const [rate, stride, bits] = [format.readUInt32LE(4), format.readUInt16LE(12), format.readUInt16LE(14)];
  const isFloat = format.readUInt16LE(0) === 3 && bits === 32;
  if ((bits !== 16 && !isFloat) || stride < bits / 8 || rate < 8000)
    throw new Error("its WAV file does not hold 16-bit or floating-point sound");

  const count = Math.floor(data.length / stride);
  const sample = (index: number) => {
    const at = Math.min(index, count - 1) * stride;
    return isFloat ? Math.max(-1, Math.min(1, data.readFloatLE(at) || 0)) * 32767 : data.readInt16LE(at);
  };
  const sound = Buffer.alloc(Math.floor((count * wantedRate) / rate) * 2);
  for (let index = 0; index < sound.length / 2; index++) {
    const position = (index * rate) / wantedRate;
    const before = Math.floor(position);
    const interpolated = sample(before) + (sample(before + 1) - sample(before)) * (position - before);
    sound.writeInt16LE(Math.round(interpolated), index * 2);
  }
  return sound;
}
