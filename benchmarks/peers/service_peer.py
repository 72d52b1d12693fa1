"""MiniLM with a free batch and length in ONNX Runtime's CUDA provider, as the peer of service.ts."""

import time

import numpy
import onnx
import onnxruntime
import torch
import transformers
from onnx import TensorProto, helper, numpy_helper

from protocol import serve

HEADS, WIDTH = 12, 384


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"hidden_size": WIDTH, "num_hidden_layers": 6, "num_attention_heads": HEADS, "intermediate_size": 1536}
        config = transformers.BertConfig(**sizes)
        self.model = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def export(encoder, path):
    free = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=512)}
    ids = torch.randint(5, 30000, (2, 16))
    program = torch.onnx.export(
        encoder,
        (ids, torch.ones_like(ids)),
        dynamic_shapes=(free, free),
        output_names=["y"],
        opset_version=18,
        verbose=False,
    )
    onnx.save(program.model_proto, path)


def fuse(bert, path):
    """The same weights in f16, under the runtime's fused operators. Its optimiser finds no attention in the export."""
    nodes, weights = [], []

    def node(kind, inputs, outputs=1, **attributes):
        for tensor in (each for each in inputs if isinstance(each, torch.Tensor)):
            weights.append(numpy_helper.from_array(tensor.half().numpy(), f"w{id(tensor)}-{len(nodes)}"))
        names = [f"w{id(each)}-{len(nodes)}" if isinstance(each, torch.Tensor) else each for each in inputs]
        results = [f"v{len(nodes)}-{at}" for at in range(outputs)]
        domain = "" if kind in ("Cast", "MatMul") else "com.microsoft"
        nodes.append(helper.make_node(kind, names, results, domain=domain, **attributes))
        return results if outputs > 1 else results[0]

    def joined(x, skip, part):
        norm, product = part.LayerNorm, node("MatMul", [x, part.dense.weight.T])
        return node(
            "SkipLayerNormalization", [product, skip, norm.weight, norm.bias, part.dense.bias], epsilon=norm.eps
        )

    ids, mask = (node("Cast", [name], to=TensorProto.INT32) for name in ("input_ids", "attention_mask"))
    tables = bert.embeddings
    places = tables.position_embeddings.weight + tables.token_type_embeddings.weight[0]
    operands = [
        ids,
        "",
        tables.word_embeddings.weight,
        places,
        "",
        tables.LayerNorm.weight,
        tables.LayerNorm.bias,
        mask,
    ]
    x, lengths = node("EmbedLayerNormalization", operands, 2, epsilon=tables.LayerNorm.eps)
    for layer in bert.encoder.layer:
        parts = [getattr(layer.attention.self, name) for name in ("query", "key", "value")]
        matrix, bias = torch.cat([part.weight for part in parts]).T, torch.cat([part.bias for part in parts])
        x = joined(node("Attention", [x, matrix, bias, lengths], num_heads=HEADS), x, layer.attention.output)
        up = layer.intermediate.dense
        x = joined(node("BiasGelu", [node("MatMul", [x, up.weight.T]), up.bias]), x, layer.output)
    output = helper.make_tensor_value_info(node("Cast", [x], to=TensorProto.FLOAT), TensorProto.FLOAT, None)
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "length"]) for name in request(1, 1)]
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "fused", inputs, [output], weights)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def request(batch, length):
    ids = 5 + numpy.arange(batch * length).reshape(batch, length) * 7919 % 30000
    kept = numpy.maximum(1, length - numpy.arange(batch) % 4)
    return {"input_ids": ids, "attention_mask": (numpy.arange(length) < kept[:, None]).astype(numpy.int64)}


def session(path):
    opened = onnxruntime.InferenceSession(path, providers=["CUDAExecutionProvider"])
    assert opened.get_providers()[0] == "CUDAExecutionProvider", "this needs onnxruntime-gpu"
    opened.run(None, request(64, 512))
    return opened


class Peer:
    def open(self, folder):
        """Writes model.onnx, and opens it as it is, and fused. The two must agree."""
        encoder = Encoder().eval()
        export(encoder, f"{folder}/model.onnx")
        fuse(encoder.model, f"{folder}/fused.onnx")
        self.ways = {"as exported": session(f"{folder}/model.onnx"), "fused, fp16": session(f"{folder}/fused.onnx")}
        inputs = request(3, 45)
        exact, fused = (way.run(None, inputs)[0][inputs["attention_mask"] == 1] for way in self.ways.values())
        assert numpy.linalg.norm(fused - exact) < 0.01 * numpy.linalg.norm(exact)
        return f"ONNX Runtime {onnxruntime.__version__}"

    def answer(self, batch, length, path):
        numpy.save(path, self.ways["as exported"].run(None, request(batch, length))[0])

    def serve(self, shapes):
        def timed(opened, inputs):
            start = time.perf_counter()
            opened.run(None, inputs)
            return (time.perf_counter() - start) * 1e3

        return {way: [timed(opened, request(*shape)) for shape in shapes] for way, opened in self.ways.items()}


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    onnxruntime.set_default_logger_severity(3)
    serve(Peer())
