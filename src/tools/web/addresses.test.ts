import { expect, test } from "vitest";
import { isPrivateAddress, looksPrivate } from "./addresses.ts";

test("tells private addresses from public ones", () => {
  const inside =
    `0.0.0.0 10.1.2.3 100.64.0.0 100.127.255.255 127.9.9.9 169.254.0.1 172.16.0.0 172.31.255.255 192.168.1.1
    198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fc00::1 FD12:3456::1 fec0::1 ff02::1 ::ffff:10.0.0.1
    ::ffff:7f00:1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:c0a8:101:: 2001:0:1::1 2001:db8::1 nonsense`.split(/\s+/);
  const outside =
    `9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 192.169.0.0 223.255.255.255
    2600::1 2001:4860::1 2a00:1:2:3:4:5:6:7 ::ffff:11.0.0.1 64:ff9b::b00:1 2002:b00:1::`.split(/\s+/);
  expect([...inside, ...outside].filter(isPrivateAddress)).toEqual(inside);
});

test("knows a private host in any spelling, without DNS", () => {
  const inside =
    "localhost LOCALHOST. a.localhost wiki nas.local db.internal 2130706433 0x7f.1 012.1 [::ffff:127.0.0.1]";
  const hosts = `${inside} example.com localhost.example.com 10.0.0.1.example.com [2600::1] 11.0.0.1`.split(" ");
  expect(hosts.filter((host) => looksPrivate(new URL(`http://${host}:81/`)))).toEqual(inside.split(" "));
});
