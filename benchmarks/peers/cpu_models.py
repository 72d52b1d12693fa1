"""Writes the models that `benchmarks/models/on-cpu.ts` times, as their users export them: cpu_models.py FOLDER"""

import shutil
import sys
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, save
from optimum.exporters.onnx import main_export
from transformers import ResNetForImageClassification, WhisperModel


def export(model, name, shape, path):
    example = (torch.randn(shape),)
    torch.onnx.export(model.eval(), example, path, input_names=[name], opset_version=17, dynamo=False)


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "minilm.onnx")
resnet = ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
export(resnet, "pixel_values", (1, 3, 224, 224), folder / "resnet.onnx")
encoder = WhisperModel.from_pretrained("openai/whisper-tiny").encoder
export(encoder, "input_features", (1, 80, 3000), folder / "whisper.onnx")
main_export(
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    folder / "smollm2",
    task="text-generation-with-past",
    no_post_process=True,
    do_validation=False,
)
a, b, c = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1024, 1024]) for name in "abc")
product = helper.make_graph([helper.make_node("MatMul", ["a", "b"], ["c"])], "matmul", [a, b], [c])
save(helper.make_model(product, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), folder / "matmul.onnx")
