/** The script of a page that `tilewright explain` writes. */
import type { Explanation } from "../src/explain/explanation.ts";
import { html } from "./elements.ts";
import { kernelPage } from "./kernel.ts";
import { choose, chosenKeys, focusChosen, listenForLinks } from "./links.ts";
import { fusedView, keyOf, modelPage } from "./model.ts";
import { currentRoute, linkTo } from "./route.ts";

function unpack(base64: string): Promise<Explanation> {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const explanation = await unpack(document.getElementById("explanation")?.textContent ?? "");
const { title, target, kernels, model } = explanation;

function header(shown: number | undefined, launch: number): HTMLElement {
  const options = kernels.map(({ name }, at) =>
    html("option", { selected: at === shown }, model ? `${name} (${at + 1} of ${kernels.length})` : name),
  );
  const change = ({ target: list }: Event): void =>
    location.assign(
      linkTo({ kernel: (list as HTMLSelectElement).selectedIndex, launch: undefined, layout: undefined }),
    );
  return html(
    "header",
    {},
    html("h1", {}, model && shown !== undefined ? html("a", { href: `#launch=${launch + 1}` }, `← ${title}`) : title),
    shown !== undefined &&
      (kernels.length > 1
        ? html("select", { id: "kernels", change, "aria-label": "kernel" }, options)
        : html("span", {}, kernels[shown].name)),
    html("span.chip.anchor", {}, target.name),
    html(
      "span.hint",
      {},
      "Click anything to follow it to the other side, and again for the next. The arrow keys do so too.",
    ),
  );
}

/** How far each source pane was scrolled, by its kernel. */
const scrolls = new Map<number | undefined, number>();
let leaving = new AbortController();

function show(): void {
  leaving.abort();
  leaving = new AbortController();
  const route = currentRoute();
  const shown = route.kernel !== undefined && kernels[route.kernel] ? route.kernel : model ? undefined : 0;
  const launches = model?.launches ?? [];
  const asked = (route.launch ?? 0) - 1;
  const isAsked = asked in launches && (shown === undefined || launches[asked].kernel === shown);
  const launch = isAsked ? asked : launches.findIndex(({ kernel }) => kernel === shown);
  const origin = model && shown !== undefined && launch >= 0 && fusedView(model, launch);
  const focused = document.activeElement;
  const sides =
    model && shown === undefined
      ? modelPage(explanation, model, leaving.signal)
      : kernelPage(explanation, kernels[shown ?? 0], route, origin);
  document.body.replaceChildren(header(shown, launch), html("main", {}, sides));

  const [source, view] = document.querySelectorAll(".pane");
  /** Scrolls past imports, or past a prelude, to where the kernel starts. */
  const startOf = (pane: Element, selector: string): number =>
    (pane.querySelector(selector)?.getBoundingClientRect().top ?? 0) - pane.getBoundingClientRect().top - 80;
  source.scrollTop = scrolls.get(shown) ?? (origin ? 0 : startOf(source, ".line:not(.unused)") - 120);
  source.addEventListener("scroll", () => scrolls.set(shown, source.scrollTop));
  view.scrollTop = startOf(view, ".line[data-at]");
  choose(shown === undefined && launch >= 0 ? [keyOf(launch)] : chosenKeys());
  const picture = document.getElementById(`layout-${route.layout}`);
  picture?.scrollIntoView();
  // The element that had the focus is gone, so its successor takes it.
  const successor = picture?.querySelector("canvas") ?? document.getElementById(focused?.id ?? "");
  if (successor) successor.focus({ preventScroll: true });
  else if (focused !== document.body) focusChosen(source);
}

document.title = `${title} on ${target.name}`;
listenForLinks();
addEventListener("hashchange", show);
show();
