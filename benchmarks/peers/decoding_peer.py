"""A Llama of the `transformers` library, decoding greedily with a static cache, compiled, in one CUDA graph."""

import time

import numpy
import safetensors.torch
import torch
import transformers

from model_peer import captured
from protocol import serve

DEVICE = "cuda"

LLAMA_3_ROTARY = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}
SIZES = [
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
]
MODELS = {
    "SmolLM2-135M": dict(zip(SIZES, [49152, 576, 1536, 30, 9, 3], strict=True)),
    "Llama-3.2-1B": dict(
        zip(SIZES, [128256, 2048, 8192, 16, 32, 8], strict=True),
        rope_parameters=LLAMA_3_ROTARY,
        max_position_embeddings=131072,
    ),
}


class Peer:
    def decoder(self, model, attention, prompt, folder):
        """Makes the model. A folder gets it, and f32's scores after the prompt."""
        torch.manual_seed(0)
        config = transformers.LlamaConfig(**MODELS[model], tie_word_embeddings=True, attn_implementation=attention)
        with torch.device(DEVICE):
            module = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()
        for weight in module.parameters():
            weight.copy_((weight + (0.02 * torch.randn_like(weight) if weight.ndim == 1 else 0)).bfloat16())
        tokens = torch.tensor([prompt], device=DEVICE)
        if folder:
            numpy.save(f"{folder}/logits.npy", module(tokens).logits[:, -1].cpu().numpy())
            config.to_json_file(f"{folder}/config.json", use_diff=False)
            weights = {name: weight.bfloat16() for name, weight in module.named_parameters()}
            safetensors.torch.save_file(weights, f"{folder}/model.safetensors", {"format": "pt"})
        self.module, self.prompt = module.bfloat16(), tokens

    def compile_step(self, length):
        """Caches the prompt, and compiles the step that follows it."""
        module, tokens = self.module, self.prompt
        self.cache, self.start = transformers.StaticCache(config=module.config, max_cache_len=length), tokens.shape[1]
        self.token = module(tokens, past_key_values=self.cache).logits[:, -1:].argmax(-1)

        @torch.compile(fullgraph=True, options={"freezing": True})
        def step():
            self.token.copy_(module(self.token, past_key_values=self.cache).logits.argmax(-1))

        self.held = module, step
        self.step = captured(step)

    def time(self, runs, warmups):
        """Each step ends when the host has its token."""
        for layer in self.cache.layers:
            layer.cumulative_length.fill_(self.start)

        def once():
            start = time.perf_counter()
            self.step()
            self.token.item()
            return (time.perf_counter() - start) * 1e3

        return [once() for _ in range(warmups + runs)][warmups:]


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    torch.set_num_threads(2)
    serve(Peer())
