// SQLite's write-ahead log needs shared memory and locks that every process sees, which a network file system does not
// give. A database there can lose commits with no error, and two machines can each believe that they hold its lock.
import { readFileSync, statfsSync } from "node:fs";
import { Failure } from "../base/failure.ts";

/** The keys are statfs(2)'s `f_type`, from Linux's `magic.h` and `gfs2_ondisk.h`, and coreutils' `stat.c` (Lustre). */
const NETWORK_TYPES = new Map([
  [0x6969, "NFS"],
  [0x517b, "SMB"],
  [0xff534d42, "SMB"],
  [0xfe534d42, "SMB"],
  [0x5346414f, "AFS"],
  [0x6b414653, "AFS"],
  [0x00c36400, "CephFS"],
  [0x73757245, "Coda"],
  [0x564c, "NCP"],
  [0x7461636f, "OCFS2"],
  [0x01161970, "GFS2"],
  [0x0bd00bd0, "Lustre"],
]);

/** FUSE and 9P also serve local disks, as in rootless containers and gVisor, so the table of mounts has to decide. */
const AMBIGUOUS_TYPES = [0x65735546, 0x01021997];
const NETWORK_FUSE = /^fuse\.(sshfs|rclone|s3fs|gcsfuse|glusterfs|ceph-fuse|juicefs|gvfsd-fuse|vmhgfs-fuse)$/;
/** These options mean a Windows drive in WSL, or a folder that a virtual machine's host or a server shares. */
const NETWORK_9P = /aname=drvfs|trans=(virtio|tcp|rdma)/;
const NETWORK_ON_MACOS = ["nfs", "smbfs", "afpfs", "webdav"];
const MOUNT_LIMIT_MS = 5000;

/** Returns a failure if a database cannot be kept in this folder. The path must have no symbolic links. */
export function fileSystemFailure(folder: string): Failure | undefined {
  const name = networkFileSystemOf(folder);
  if (name === undefined) return undefined;
  const problem = `${folder} is on ${name}, where SQLite's locks and write-ahead log are not safe`;
  const cure = "Set TILLER_HOME to a folder on a local disk. To keep your threads, copy this home there first.";
  return new Failure("settings", `${problem}. ${cure}`);
}

function networkFileSystemOf(folder: string): string | undefined {
  try {
    const typeOf = (path: string) => Number(BigInt.asUintN(32, statfsSync(path, { bigint: true }).type));
    const type = typeOf(folder);
    if (process.platform === "darwin") {
      // macOS has no fixed numbers for file system types. So any type other than the root's is looked up with `mount`.
      if (type === typeOf("/")) return undefined;
      const { execFileSync } = process.getBuiltinModule("node:child_process");
      return networkMountOnMacos(folder, execFileSync("/sbin/mount", { encoding: "utf8", timeout: MOUNT_LIMIT_MS }));
    }
    if (!AMBIGUOUS_TYPES.includes(type)) return NETWORK_TYPES.get(type);
    return networkMountOnLinux(folder, readFileSync("/proc/self/mounts", "utf8"));
  } catch {
    // A home is not refused merely because its file system cannot be identified.
    return undefined;
  }
}

/** Names the folder's network file system, if any. `table` is in fstab(5) format, which writes a space as `\040`. */
export function networkMountOnLinux(folder: string, table: string): string | undefined {
  const mounts = table.split("\n").map((line) => {
    const [, escaped = "", type = "", options = ""] = line.split(" ");
    const point = escaped.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
    return { point, type, options };
  });
  const { type = "", options = "" } = mountOf(folder, mounts) ?? {};
  if (type === "9p" && NETWORK_9P.test(options)) return "a 9P share";
  return NETWORK_FUSE.exec(type)?.[1];
}

/** Names the folder's network file system, if any. A line of `table` is like `//me@nas/a on /Volumes/a (smbfs)`. */
export function networkMountOnMacos(folder: string, table: string): string | undefined {
  const mounts = [...table.matchAll(/ on (\/.*) \((\w+)[^(\n]*$/gm)].map(([, point = "", type]) => ({ point, type }));
  const type = mountOf(folder, mounts)?.type;
  return NETWORK_ON_MACOS.find((name) => name === type);
}

/** Returns the deepest mount above a folder. Of two mounts at one point, the later hides the earlier. */
function mountOf<Mount extends { point: string }>(folder: string, mounts: Mount[]): Mount | undefined {
  const above = mounts.filter(({ point }) => point === "/" || (point !== "" && `${folder}/`.startsWith(`${point}/`)));
  return above.sort((a, b) => a.point.length - b.point.length).at(-1);
}
