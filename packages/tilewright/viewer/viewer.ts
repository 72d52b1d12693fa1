/** The script of a page that `tilewright explain` writes. */
import type { Explanation } from "../src/explain/explanation.ts";
import { html } from "./elements.ts";
import { kernelPage } from "./kernel.ts";
import { choose, chosenKeys, listenForLinks } from "./links.ts";
import { modelPage } from "./model.ts";
import { currentRoute, linkTo } from "./route.ts";

function unpack(base64: string): Promise<Explanation> {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const explanation = await unpack(document.getElementById("explanation")?.textContent ?? "");
const { title, target, kernels, model } = explanation;

function header(shown: number | undefined): HTMLElement {
  const options = kernels.map(({ name }, at) =>
    html("option", { selected: at === shown }, model ? `${name} (${at + 1} of ${kernels.length})` : name),
  );
  const change = ({ target: list }: Event): void =>
    location.assign(linkTo({ kernel: (list as HTMLSelectElement).selectedIndex, layout: undefined }));
  return html(
    "header",
    {},
    html("h1", {}, model && shown !== undefined ? html("a", { href: "#" }, `← ${title}`) : title),
    shown !== undefined &&
      (kernels.length > 1
        ? html("select", { change, "aria-label": "kernel" }, options)
        : html("span", {}, kernels[shown].name)),
    html("span.chip.anchor", {}, target.name),
    html("span.hint", {}, "Click anything to follow it to the other side, and again for the next."),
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
  const origin = model?.launches.find(({ kernel }) => kernel === shown)?.text;
  const sides =
    model && shown === undefined
      ? modelPage(explanation, model, leaving.signal)
      : kernelPage(explanation, kernels[shown ?? 0], route, origin);
  document.body.replaceChildren(header(shown), html("main", {}, sides));

  const [source, view] = document.querySelectorAll(".pane");
  /** Scrolls past imports, or past a prelude, to where the kernel starts. */
  const startOf = (pane: Element, selector: string): number =>
    (pane.querySelector(selector)?.getBoundingClientRect().top ?? 0) - pane.getBoundingClientRect().top - 80;
  source.scrollTop = scrolls.get(shown) ?? (origin ? 0 : startOf(source, ".line[tabindex]") - 120);
  source.addEventListener("scroll", () => scrolls.set(shown, source.scrollTop));
  view.scrollTop = startOf(view, ".line[data-at]");
  choose(chosenKeys());
  document.getElementById(`layout-${route.layout}`)?.scrollIntoView();
}

document.title = `${title} on ${target.name}`;
listenForLinks();
addEventListener("hashchange", show);
show();
