// Tells the addresses of this machine and its networks from those of the public web.
import { BlockList, isIP } from "node:net";

/** IANA's special-purpose IPv4 ranges, with multicast and everything above it. */
const PRIVATE_V4 = [
  ...["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24"],
  ...["192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24"],
  "224.0.0.0/3",
  // Azure's virtual machines reach their host at this address.
  "168.63.129.16/32",
];
/** IPv6 ranges that are reserved for protocols such as Teredo, and for documentation. */
const PRIVATE_V6 = ["2001::/23", "2001:db8::/32", "3fff::/16"];
/** Only global unicast, IPv4-mapped and NAT64 addresses can be public. A BlockList counts IPv4 as IPv4-mapped. */
const ROUTABLE = ["2000::/3", "::ffff:0:0/96", "64:ff9b::/96"];

let lists: { routable: BlockList; reserved: BlockList } | undefined;

/** Tells whether an IP address is outside the public internet. Text that is not an IP address counts as private. */
export function isPrivateAddress(address: string): boolean {
  lists ??= {
    routable: blockListOf(ROUTABLE),
    reserved: blockListOf([...PRIVATE_V4, ...PRIVATE_V4.flatMap(embeddedInV6), ...PRIVATE_V6]),
  };
  const family = familyOf(address);
  return !lists.routable.check(address, family) || lists.reserved.check(address, family);
}

/** Returns a URL's host if it is an IP address. URL parsing has already normalised every form of IPv4 address. */
export function literalAddress({ hostname }: URL): string | undefined {
  return /^\[(.*)\]$/.exec(hostname)?.[1] ?? /^\d+(\.\d+){3}$/.exec(hostname)?.[0];
}

/** Guesses without DNS whether a host is private. A name with no dot, or with a local suffix, counts as private. */
export function looksPrivate(url: URL): boolean {
  const address = literalAddress(url);
  if (address !== undefined) return isPrivateAddress(address);
  return /^[^.]*$|\.(localhost|local|internal|home\.arpa)$/.test(url.hostname.replace(/\.$/, ""));
}

/** Returns the NAT64 and 6to4 ranges that lead to an IPv4 range. */
function embeddedInV6(range: string): string[] {
  const [address = "", bits] = range.split("/");
  const hex = Buffer.from(address.split(".").map(Number)).toString("hex");
  const groups = `${hex.slice(0, 4)}:${hex.slice(4)}`;
  return [`64:ff9b::${groups}/${96 + Number(bits)}`, `2002:${groups}::/${16 + Number(bits)}`];
}

function blockListOf(ranges: string[]): BlockList {
  const list = new BlockList();
  for (const range of ranges) {
    const [address = "", bits] = range.split("/");
    list.addSubnet(address, Number(bits), familyOf(address));
  }
  return list;
}

function familyOf(address: string): "ipv4" | "ipv6" {
  return isIP(address) === 4 ? "ipv4" : "ipv6";
}
