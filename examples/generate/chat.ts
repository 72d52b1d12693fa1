/** A question as the model was trained to be asked it, by its own chat template. */
import { Template } from "../support/huggingface.mjs";
import type { ModelFiles } from "../support/model-files.ts";

interface TokenizerConfig {
  readonly chat_template?: string | readonly { readonly name: string; readonly template: string }[] | null;
  /** Such as `bos_token`. */
  readonly [token: `${string}_token`]: string | { readonly content: string } | null;
}

async function templateOf(files: ModelFiles, { chat_template: stated }: TokenizerConfig): Promise<string> {
  if (await files.find("chat_template.jinja")) return files.text("chat_template.jinja");
  const template = typeof stated === "string" ? stated : stated?.find(({ name }) => name === "default")?.template;
  if (template === undefined) throw new Error(`${files.name} has no chat template: --raw continues a text as it is`);
  return template;
}

/** The text has every special token that the model expects, so the tokenizer must add none. */
export async function chat(files: ModelFiles, question: string): Promise<string> {
  const config = await files.json<TokenizerConfig>("tokenizer_config.json");
  const tokens = Object.entries(config)
    .filter(([key, token]) => key.endsWith("_token") && token)
    .map(([key, token]) => [key, token.content ?? token]);
  const messages = [{ role: "user", content: question }];
  return new Template(await templateOf(files, config)).render({
    ...Object.fromEntries(tokens),
    messages,
    add_generation_prompt: true,
  });
}
