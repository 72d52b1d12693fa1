import { footprint, overlap, type Storage, type Tensor } from "@core/runtime";

interface Span {
  readonly at: number;
  readonly tensor: Tensor;
  readonly start: number;
  readonly end: number;
}

/**
 * For each tensor, the positions of the others that share memory with it. A decoder has dozens of inputs and outputs, which may be
 * slices of one storage, so only those whose ranges of bytes meet are compared.
 */
export function overlapsAmong(tensors: readonly (Tensor | undefined)[]): number[][] {
  const rivals = tensors.map((): number[] => []);
  const byStorage = new Map<Storage, Span[]>();
  for (const [at, tensor] of tensors.entries()) {
    if (!tensor) continue;
    const [{ start, end }, width] = [footprint(tensor), tensor.dtype.bits / 8];
    const spans = byStorage.get(tensor.storage) ?? [];
    spans.push({ at, tensor, start: start * width, end: end * width });
    byStorage.set(tensor.storage, spans);
  }
  for (const spans of byStorage.values()) {
    spans.sort((a, b) => a.start - b.start);
    for (const [rank, { at, tensor, end }] of spans.entries())
      for (let next = rank + 1; next < spans.length && spans[next].start < end; next++) {
        if (!overlap(tensor, spans[next].tensor)) continue;
        rivals[at].push(spans[next].at);
        rivals[spans[next].at].push(at);
      }
  }
  return rivals;
}
