/** Which warps do what: a column for each role, and between them the channels by which they hand buffers over. */
import type { ChannelSummary, LaunchSummary, Step, WarpRole } from "../src/explain/explanation.ts";
import { counted, formatBytes } from "../src/quantities.ts";
import { html, hueOf, keysOf } from "./elements.ts";

const times = (count: number): number[] => [...Array(count).keys()];
const roleHue = (number: number): number => [60, 250, 150, 330][number % 4];

function stepView({ kind, label, place, channel, body }: Step): HTMLElement {
  if (body) return html(`div.nest.${kind}`, {}, html("div.head", { "data-at": place }, label), body.map(stepView));
  const dot = channel !== undefined && html("i.dot", { "--hue": hueOf(channel) });
  return html(`div.step.${kind}`, { "data-at": place }, dot, label);
}

const channelView = (
  { buffers, depth, slotBytes, description, ...lines }: ChannelSummary,
  number: number,
): HTMLElement =>
  html(
    "div.channel",
    { "data-at": keysOf(lines), "--hue": hueOf(number) },
    html(
      "div.slots",
      {},
      times(depth).map((slot) => html("span", {}, `${slot}`)),
    ),
    html(
      "div",
      {},
      html("b", {}, buffers.join(", ")),
      ` ${counted(depth, "stage")} of ${formatBytes(slotBytes)}`,
      html("p.hint", {}, description),
    ),
  );

const roleView = ({ name, warps, registers, steps }: WarpRole, number: number): HTMLElement =>
  html(
    "div.card.role",
    { "--hue": roleHue(number) },
    html(
      "h3",
      {},
      `${name} `,
      html("small", {}, counted(warps, "warp"), registers !== undefined && `, ${registers} registers a thread`),
    ),
    steps.map(stepView),
  );

export function pipelineView({ warps, roles, channels }: LaunchSummary): HTMLElement[] {
  const warpView = (warp: number): HTMLElement => {
    const number = roles.findIndex((role) => warp >= role.firstWarp && warp < role.firstWarp + role.warps);
    const title = `warp ${warp}: ${roles[number]?.name ?? "only hands over its registers"}`;
    return html(number < 0 ? "span.idle" : "span", { title, "--hue": roleHue(Math.max(number, 0)) }, `${warp}`);
  };
  const idle = roles.length > 1 ? "Its author has stated its schedule." : "No copy runs ahead of its use.";
  return [
    html("div.channel", {}, html("div.slots", {}, times(warps).map(warpView)), html("b", {}, "warps")),
    ...(channels.length > 0 ? channels.map(channelView) : [html("p.hint", {}, idle)]),
    html("div.roles", {}, roles.map(roleView)),
  ];
}
