/** share-divisions */
import { cudaTarget, generateCuda } from "@backend/cuda";
import { alignedVariant } from "@core/runtime";
import { device, i32, index, kernel, T, Tensor } from "tilewright";
import { expect, test } from "vitest";

const parameters = { none: T.input(i32, [0, "D"]), out: T.output(i32, ["N", 2]) };
const greatest = 2 ** 31 - 1;

/** Divides the N greatest numbers of 31 bits, and then some spread over the rest. */
const dividendOf = (at: number): number => (at < 8 ? greatest - at : (at * 7654321) % 2 ** 31);
const divide = kernel("divide", parameters, ({ out }, { N, D }) => {
  for (const [at] of T.grid([N])) {
    const n = at
      .lt(8)
      .select(at.minimum(8).neg().add(greatest), at.mul(7654321).and(greatest))
      .maximum(0)
      .minimum(greatest)
      .to(index);
    out.at(at, 0).set(n.div(D).to(i32));
    out.at(at, 1).set(n.rem(D).to(i32));
  }
});

test("a divisor that the host knows takes no division on the card", () => {
  const target = cudaTarget("sm_80");
  expect(generateCuda(divide.program(target), alignedVariant(divide.signature), target).source).not.toMatch(
    /quotient_of| \/ \D/,
  );
});

test.each([0, 1, 2, 3, 7, 641, 65535, 65537, 2 ** 30 - 1, greatest - 1, greatest])(
  "quotients and remainders by %i are exact",
  (D) => {
    const simulator = device("sim:sm_80");
    const { out } = divide({ none: Tensor.empty(i32, [0, D], simulator), N: 300 });
    const expected = Array.from({ length: 300 }, (_, at) => dividendOf(at)).flatMap((n) =>
      D ? [Math.floor(n / D), n % D] : [0, n],
    );
    expect([...out.toArray()]).toEqual(expected);
  },
);
