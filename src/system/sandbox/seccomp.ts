// Builds a system call filter that blocks Unix sockets. Neither a read-only mount nor a network namespace blocks them,
// and they lead to Docker, the desktop, and agents that hold keys.

/** System call numbers for each architecture, from the kernel's audit.h and unistd.h. Both are little-endian. */
const MACHINES: Partial<Record<string, { audit: number; socket: number; socketpair: number; keyring: number[] }>> = {
  x64: { audit: 0xc000003e, socket: 41, socketpair: 53, keyring: [248, 249, 250] },
  arm64: { audit: 0xc00000b7, socket: 198, socketpair: 199, keyring: [217, 218, 219] },
};
/** io_uring can create a socket without any call that the filter sees. */
const IO_URING_SETUP = 425;
/** Marks the calls of x32 programs, which have other numbers. */
const X32_BIT = 0x40000000;

const FAMILY = { unix: 1, inet: 2, inet6: 10, netlink: 16 };
/** The allowed `socketpair` types: stream and sequenced-packet. One end of a datagram pair could send to any socket. */
const PAIR_TYPES = [1, 5];
const TYPE_MASK = 0xf;

/** Offsets in the kernel's `seccomp_data`. */
const FIELD = { call: 0, machine: 4, firstArgument: 16, secondArgument: 24 };
const OPERATION = { load: 0x20, and: 0x54, ifEqual: 0x15, ifAtLeast: 0x35, answer: 0x06 };
const ANSWER = { allow: 0x7fff0000, notPermitted: 0x50001, noSuchCall: 0x50026 };

type Instruction = [operation: number, value: number, skipIfTrue?: number, skipIfFalse?: number];

const load = (field: number): Instruction => [OPERATION.load, field];
const answer = (value: number): Instruction => [OPERATION.answer, value];
const when = (value: number, ...then: Instruction[]): Instruction[] => [
  [OPERATION.ifEqual, value, 0, then.length],
  ...then,
];
const onlyAmong = (values: number[]): Instruction[] => [
  ...values.flatMap((value) => when(value, answer(ANSWER.allow))),
  answer(ANSWER.notPermitted),
];

export const HAS_FILTER = process.arch in MACHINES;

/** Returns a classic BPF program, in the form that `bwrap --seccomp` reads. */
export function seccompFilter(allowsUnixSockets: boolean): Buffer {
  const machine = MACHINES[process.arch];
  if (machine === undefined) throw new Error(`There is no system call filter for ${process.arch}.`);
  const families = [FAMILY.inet, FAMILY.inet6, FAMILY.netlink, ...(allowsUnixSockets ? [FAMILY.unix] : [])];
  const loadType: Instruction[] = [load(FIELD.secondArgument), [OPERATION.and, TYPE_MASK]];
  const pairs = when(machine.socketpair, ...loadType, ...onlyAmong(PAIR_TYPES));
  const program: Instruction[] = [
    load(FIELD.machine),
    [OPERATION.ifEqual, machine.audit, 1, 0],
    answer(ANSWER.noSuchCall),
    load(FIELD.call),
    [OPERATION.ifAtLeast, X32_BIT, 0, 1],
    answer(ANSWER.noSuchCall),
    ...[IO_URING_SETUP, ...machine.keyring].flatMap((call) => when(call, answer(ANSWER.noSuchCall))),
    ...when(machine.socket, load(FIELD.firstArgument), ...onlyAmong(families)),
    ...(allowsUnixSockets ? [] : pairs),
    answer(ANSWER.allow),
  ];
  return Buffer.concat(program.map(encode));
}

function encode([operation, value, skipIfTrue = 0, skipIfFalse = 0]: Instruction): Buffer {
  const bytes = Buffer.from([operation, 0, skipIfTrue, skipIfFalse, 0, 0, 0, 0]);
  bytes.writeUInt32LE(value, 4);
  return bytes;
}
