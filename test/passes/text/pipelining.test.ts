/** One loop that copies through shared memory: `plan-channels` puts a channel around the copy, and `prefetch` moves it ahead. */
import { describe, expect, test } from "vitest";
import { expectNoChange, expectRewrite, window } from "./rewrite.ts";

const tile = "tile<256xf32, layout<[256], register = [[1], [2]], lane = [[4], [8], [16], [32], [64]], warp = [[128]]>>";
const shared = "shared<256xf32, layout<[256], offset = [[1], [2], [4], [8], [16], [32], [64], [128]]>>";
const producer = "@{produces = true}";

const sequential = ({ source = "%x", stages = "@{stages = 3}", origin = "%c0" } = {}): string =>
  `%out = ${window("%y")}
   flow.for %c0, %c4, %c1 ${stages} do (%k: index) {
     %buffer = block.allocate : ${shared}
     %at = arith.mul %k, %c256 : index
     %from = ${window(source, "%at")}
     %to = ${window("%buffer", origin)}
     block.copy %from, %to
     %tile = block.load %to : ${tile}
     block.store %tile, %out
     flow.yield
   }`;

const channel = (depth: number, transport = "groups"): string =>
  `%channel = schedule.channel {depth = ${depth}, stages = 3, transport = "${transport}", fillers = [0]} : channel<>
   %ring = schedule.ring %channel : ${shared}
   %position = flow.variable %c0_i32 : variable<i32>`;

const loopOverChannel = (engine = "threads", bytes = 0): string =>
  `flow.for %c0, %c4, %c1 @{stages = 3} do (%k: index) {
     %turn = flow.read %position : i32
     %slot = schedule.slot %ring, %turn : ${shared}
     %at = arith.mul %k, %c256 : index
     %from = ${window("%x", "%at")}
     %to = ${window("%slot")}
     schedule.acquire %channel, %turn ${producer}
     schedule.copy_async %from, %to, %channel, %turn {engine = "${engine}", multicast = 0} ${producer}
     schedule.commit %channel, %turn {expected = ${bytes}, written = false} ${producer}
     schedule.wait %channel, %turn
     %tile = block.load %to : ${tile}
     schedule.release %channel, %turn
     block.store %tile, %out
     %next = schedule.advance %channel, %turn : i32
     flow.write %position, %next
     flow.yield
   }`;

const out = `%out = ${window("%y")}`;

describe("plan-channels", () => {
  test("the buffer becomes a ring, whose slot is released after its last reader", () => {
    expectRewrite("plan-channels", sequential(), `${out}\n${channel(1)}\n${loopOverChannel()}`);
  });

  test("on Hopper, TMA fills it, and a barrier expects the slot's 1024 bytes", () => {
    const after = `${channel(1, "barriers")}\n${out}\n${loopOverChannel("bulk", 1024)}`;
    expectRewrite("plan-channels", sequential(), after, { target: "sm_90a" });
  });

  test("a loop that is not pipelined keeps its copy", () => {
    expectNoChange("plan-channels", sequential({ stages: "" }));
  });

  test.each([
    ["this kernel also writes its tensor", { source: "%y" }],
    ["it fills only a part of the buffer", { origin: "%c128" }],
  ])("a copy stays, and the report says so, if %s", (reason, change) => {
    expect(expectNoChange("plan-channels", sequential(change))).toContain(`is not pipelined, since ${reason}`);
  });
});

test("prefetch: with three stages, two copies start before the loop, and each iteration starts that of k + 2", () => {
  /** Past the loop's end it copies nothing, but still commits, so that a wait can count groups. */
  const produce = (k: string, turn: string): string =>
    `schedule.acquire %channel, ${turn}
     ${k}_exists = arith.less ${k}, %c4 : bool
     flow.if ${k}_exists do {
       ${k}_slot = schedule.slot %ring, ${turn} : ${shared}
       ${k}_at = arith.mul ${k}, %c256 : index
       ${k}_from = ${window("%x", `${k}_at`)}
       ${k}_to = ${window(`${k}_slot`)}
       schedule.copy_async ${k}_from, ${k}_to, %channel, ${turn} {engine = "threads", multicast = 0} ${producer}
       flow.yield
     } do {
       flow.yield
     }
     schedule.commit %channel, ${turn} {expected = 0, written = false} ${producer}`;

  expectRewrite(
    "prefetch",
    `${out}\n${channel(3)}\n${loopOverChannel()}`,

    `${out}\n${channel(3)}
     flow.for %c0, %c2, %c1 {unroll = 2} do (%i: index) {
       %steps = arith.mul %i, %c1 : index
       %early = arith.add %c0, %steps : index
       %first = arith.cast %i {to = i32} : i32
       ${produce("%early", "%first")}
       flow.yield
     }
     %ahead = flow.variable %c2_i32 : variable<i32>
     flow.for %c0, %c4, %c1 @{stages = 3} do (%k: index) {
       %turn = flow.read %position : i32
       schedule.wait %channel, %turn
       %filling = flow.read %ahead : i32
       %lead = arith.mul %c1, %c2 : index
       %later = arith.add %k, %lead : index
       ${produce("%later", "%filling")}
       %following = schedule.advance %channel, %filling : i32
       flow.write %ahead, %following
       %slot = schedule.slot %ring, %turn : ${shared}
       %to = ${window("%slot")}
       %tile = block.load %to : ${tile}
       block.store %tile, %out
       %next = schedule.advance %channel, %turn : i32
       flow.write %position, %next
       flow.yield
     }`,
    { swept: true },
  );
});
