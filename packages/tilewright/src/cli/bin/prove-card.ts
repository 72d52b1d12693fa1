/** The process of a card's self-test: prove-card VENDOR ORDINAL TARGET. It prints what is wrong, if anything is. */
import { type Backend, backends } from "../../backends.ts";
import { notStarted } from "../../first-use.ts";
import { faultInMatrixPath } from "../../matrix-path.ts";

const [vendor, ordinal, target] = process.argv.slice(2);
const { cards } = backends.find(({ name }) => name === vendor) as Backend;
const missing = cards.whyUnusable(Number(ordinal), target);
const fault = missing ?? faultInMatrixPath(cards.open(Number(ordinal), target));
if (fault) console.log(fault);
process.exitCode = missing ? notStarted : fault ? 1 : 0;
