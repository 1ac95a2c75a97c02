import { expect, test } from "vitest";
import { networkMountOnLinux, networkMountOnMacos } from "./file-system.ts";

const LINUX = String.raw`none / 9p rw,trans=fd,rfdno=4,wfdno=4 0 0
C:\134 /mnt/c 9p rw,noatime,aname=drvfs;path=C:\;uid=1000,trans=fd 0 0
me@server: /home/my\040files fuse.sshfs rw,nosuid 0 0
overlay /home/my\040files/local fuse.fuse-overlayfs rw 0 0
/dev/sdb1 /data fuseblk rw 0 0
remote: /data fuse.rclone rw 0 0
`;

test.each([
  ["/home/me/.tiller", undefined],
  ["/mnt/c/Users/me", "a 9P share"],
  ["/mnt/cache", undefined],
  ["/home/my files", "sshfs"],
  ["/home/my files/local/.tiller", undefined],
  ["/data/.tiller", "rclone"],
])("on Linux, %s is on %s", (folder, name) => {
  expect(networkMountOnLinux(folder, LINUX)).toBe(name);
});

const MACOS = `/dev/disk3s1s1 on / (apfs, sealed, local, read-only)
/dev/disk5s1 on /Volumes/My Disk (2) (hfs, local, nodev)
//me@nas/share on /Volumes/share (smbfs, nodev, nosuid, mounted by me)
nas:/export on /Volumes/My Disk (2)/work (nfs)
`;

test.each([
  ["/Volumes/My Disk (2)/.tiller", undefined],
  ["/Volumes/share/.tiller", "smbfs"],
  ["/Volumes/My Disk (2)/work", "nfs"],
])("on macOS, %s is on %s", (folder, name) => {
  expect(networkMountOnMacos(folder, MACOS)).toBe(name);
});
