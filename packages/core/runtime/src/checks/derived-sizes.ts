/**
 * A size whose name is a formula in a kernel's other sizes, such as `K/2`, `N+1`, `H*D` or `ceil(K/32)`. It is a size like any
 * other, but that a call need not give it, and that the program requires the formula to hold.
 */

/** `/` must leave no remainder, unless it stands directly in `ceil(…)` or `floor(…)`. */
export type SizeOperator = "+" | "-" | "*" | "/" | "ceil" | "floor";
export type SizeFormula =
  number | string | { readonly operator: SizeOperator; readonly left: SizeFormula; readonly right: SizeFormula };

/** Undefined for text that is no formula. */
function parseFormula(text: string): SizeFormula | undefined {
  const tokens = text.match(/[\p{L}\d_$]+|\S/gu) ?? [];
  let [at, isBroken] = [0, false];
  const accept = (token: string): boolean => tokens[at] === token && ++at > 0;

  function atom(): SizeFormula {
    const rounding = (["ceil", "floor"] as const).find((name) => tokens[at + 1] === "(" && accept(name));
    if (accept("(")) {
      const inner = sum();
      const isQuotient = typeof inner === "object" && inner.operator === "/";
      isBroken ||= !accept(")") || (rounding !== undefined && !isQuotient);
      return rounding && isQuotient ? { ...inner, operator: rounding } : inner;
    }
    const token = tokens[at++] ?? "";
    isBroken ||= !/^[\p{L}\d_$]/u.test(token);
    return /^\d+$/.test(token) ? Number(token) : token;
  }
  const chain = (operand: () => SizeFormula, operators: readonly SizeOperator[]) => (): SizeFormula => {
    let left = operand();
    for (let operator = operators.find(accept); operator; operator = operators.find(accept))
      left = { operator, left, right: operand() };
    return left;
  };
  const sum = chain(chain(atom, ["*", "/"]), ["+", "-"]);

  const formula = sum();
  return isBroken || at < tokens.length ? undefined : formula;
}

export const namesInFormula = (formula: SizeFormula): string[] =>
  typeof formula === "object"
    ? [formula.left, formula.right].flatMap(namesInFormula)
    : typeof formula === "string"
      ? [formula]
      : [];

/** Those of `sizes` that are formulas in the others. Any other text, such as `seq-len`, is only a name. */
export function formulasAmong(sizes: readonly string[]): Map<string, SizeFormula> {
  return new Map(
    sizes.flatMap((size) => {
      const formula = parseFormula(size);
      const isDerived = typeof formula === "object" && namesInFormula(formula).every((name) => sizes.includes(name));
      return isDerived ? [[size, formula] as const] : [];
    }),
  );
}

type Known = Readonly<Record<string, number | undefined>>;

const operations: Readonly<Record<SizeOperator, (left: number, right: number) => number>> = {
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "/": (left, right) => (right === 0 ? 0 : Math.floor(left / right)),
  floor: (left, right) => operations["/"](left, right),
  ceil: (left, right) => (right === 0 ? 0 : Math.ceil(left / right)),
};

function evaluate(formula: SizeFormula, known: Known): number | undefined {
  if (typeof formula !== "object") return typeof formula === "number" ? formula : known[formula];
  const [left, right] = [formula.left, formula.right].map((side) => evaluate(side, known));
  return left === undefined || right === undefined ? undefined : operations[formula.operator](left, right);
}

/** The one size that is not known, and the value that it must have for the formula to give `result`. A rounding hides it. */
function solve(formula: SizeFormula, result: number, known: Known): [string, number] | undefined {
  if (typeof formula !== "object") return typeof formula === "string" ? [formula, result] : undefined;
  const { operator } = formula;
  const [left, right] = [formula.left, formula.right].map((side) => evaluate(side, known));
  if (operator === "ceil" || operator === "floor" || (left === undefined) === (right === undefined)) return undefined;
  const [other, unknown] = left === undefined ? [right as number, formula.left] : [left, formula.right];
  const inverse = ({ "+": "-", "-": "+", "*": "/", "/": "*" } as const)[operator];
  const isMirrored = left !== undefined && (operator === "-" || operator === "/");
  return solve(unknown, isMirrored ? operations[operator](other, result) : operations[inverse](result, other), known);
}

/** The sizes that follow from those that are known. Whether the formulas then hold is for the program to check. */
export function deriveSizes(formulas: ReadonlyMap<string, SizeFormula>, given: Known): Record<string, number> {
  const derived: Record<string, number> = {};
  for (let count = -1; count < Object.keys(derived).length; ) {
    count = Object.keys(derived).length;
    for (const [size, formula] of formulas) {
      const known = { ...given, ...derived };
      const own = known[size];
      const [name, value] = own === undefined ? [size, evaluate(formula, known)] : (solve(formula, own, known) ?? []);
      if (name !== undefined && value !== undefined) derived[name] = Math.max(0, value);
    }
  }
  return derived;
}

export const withDerivedSizes = (
  { sizes }: { readonly sizes: readonly string[] },
  given: Readonly<Record<string, number>>,
): Record<string, number> => ({ ...given, ...deriveSizes(formulasAmong(sizes), given) });
