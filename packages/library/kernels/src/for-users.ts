/** The kernels that `tilewright/kernels` offers. Each is a factory, whose options are all optional. */
export { attentionBackward } from "./attention/backward.ts";
export { attention, raggedAttention } from "./attention/forward.ts";
export { latentAttention } from "./attention/latent.ts";
export { pagedAttention } from "./attention/paged.ts";
export { blockSparseAttention, packedAttention, sinkAttention } from "./attention/variants.ts";
export { mixtureOfExperts } from "./layers/experts.ts";
export { gatedDelta } from "./layers/gated-delta.ts";
export { crossEntropy } from "./logits/cross-entropy.ts";
export { topKSampling, topPSampling } from "./logits/sampling.ts";
export { topK } from "./logits/top-k.ts";
export { chunkScan, mamba2 } from "./mamba/kernels.ts";
export { layerNorm, rmsNorm } from "./norms.ts";
export { blockScaledMatmul, scaledMatmul } from "./products/eight-bit.ts";
export { fourBitMatmul, quantise } from "./products/four-bit.ts";
export { groupedMatmul } from "./products/grouped.ts";
export { matmul } from "./products/matmul.ts";
export { mxfp4Matmul } from "./products/microscaled.ts";
export { compressSparse, sparseMatmul } from "./products/sparse.ts";
