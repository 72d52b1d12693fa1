/** What a download leaves in place of a file of any kind. */
import { Refusal } from "@core/ir";

const placeholders: readonly (readonly [start: RegExp, what: string, advice: string])[] = [
  [
    /^version https:\/\/git-lfs/,
    "a Git LFS pointer, not the file that it points to",
    "run `git lfs pull` in its repository",
  ],
  [
    /^\s*<(!doctype|html|head|body|\?xml|!--)/i,
    "a web page, not the file that it shows",
    "download the file itself: on Hugging Face, its address has /resolve/ where the page's has /blob/",
  ],
];

/** So many of a file's first bytes are enough to tell. */
export const headBytes = 256;

export function refusePlaceholder(bytes: Uint8Array): void {
  const head = new TextDecoder().decode(bytes.subarray(0, headBytes));
  const [, what, advice] = placeholders.find(([start]) => start.test(head)) ?? [];
  if (what && advice) throw new Refusal(`this is ${what}`, { notes: [advice] });
}
