// Which addresses belong to this machine or its networks, and not to the public web.

/** IANA's special-purpose ranges, with multicast and all above it. */
const PRIVATE_V4 = [
  ...["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24"],
  ...["192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24"],
  "224.0.0.0/3",
  // Azure's machines reach their host here.
  "168.63.129.16/32",
];

/** Whether an IP address is private. What is no address at all counts as private too. */
export function isPrivateAddress(address: string): boolean {
  if (/^\d+(\.\d+){3}$/.test(address)) return isPrivateV4(numberOf(address));
  const groups = groupsOf(address);
  if (groups === undefined) return true;
  const [first = 0, second = 0, third = 0] = groups;
  const [high = 0, low = 0] = groups.slice(6);
  // IPv4-mapped, NAT64 and 6to4 lead to the IPv4 address within them.
  const prefix = groups
    .slice(0, 6)
    .map((group) => group.toString(16))
    .join(":");
  if (prefix === "0:0:0:0:0:ffff" || prefix === "64:ff9b:0:0:0:0") return isPrivateV4(high * 0x10000 + low);
  if (first === 0x2002) return isPrivateV4(second * 0x10000 + third);
  // Only 2000::/3 is public, less what is kept for protocols such as Teredo, and for documentation.
  return first < 0x2000 || first >= 0x3fff || (first === 0x2001 && (second < 0x200 || second === 0xdb8));
}

/** The address that a URL's host is, unless it is a name. URLs write every form of IPv4 address in the usual one. */
export function literalAddress({ hostname }: URL): string | undefined {
  return /^\[(.*)\]$/.exec(hostname)?.[1] ?? /^\d+(\.\d+){3}$/.exec(hostname)?.[0];
}

/** As far as can be told without DNS. A proxy may resolve a name that has no dot, or one of these endings. */
export function looksPrivate(url: URL): boolean {
  const address = literalAddress(url);
  if (address !== undefined) return isPrivateAddress(address);
  return /^[^.]*$|\.(localhost|local|internal|home\.arpa)$/.test(url.hostname.replace(/\.$/, ""));
}

function isPrivateV4(address: number): boolean {
  return PRIVATE_V4.some((range) => {
    const [start = "", bits] = range.split("/");
    return address >>> (32 - Number(bits)) === numberOf(start) >>> (32 - Number(bits));
  });
}

function numberOf(address: string): number {
  return address.split(".").reduce((sum, part) => sum * 256 + Number(part), 0);
}

/** The eight groups of an IPv6 address. */
function groupsOf(address: string): number[] | undefined {
  const written = URL.parse(`http://[${address}]/`)?.hostname.slice(1, -1);
  if (written === undefined) return undefined;
  const [head = [], tail = []] = written.split("::").map((half) => half.match(/\w+/g) ?? []);
  const zeros = Array.from({ length: 8 - head.length - tail.length }, () => "0");
  return [...head, ...zeros, ...tail].map((group) => Number.parseInt(group, 16));
}
