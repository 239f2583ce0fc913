"""Quantises distilgpt2's first layer to fp8, and reports the error of its output against float32.

    pip install huggingface_hub safetensors torch
    python python/examples/quantize_layer.py

The layer is the projection to queries, keys and values, of 768 inputs and 2,304 outputs. Its input is what the model
would give it: the normalised embeddings of tokens, which are drawn at random, and of their positions.
"""

import argparse
from typing import Any

import anystride
import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open

#: The blocks that share a scale, in the input and in the weight. An input with none stays in bfloat16.
RECIPES = {
    "a scale for each tensor": ((None, None), (None, None)),
    "for each row and column": ((1, None), (None, 1)),
    "for each block of 128": ((1, 128), (128, 128)),
    "weights only, by column": (None, (None, 1)),
}


def first_layer(path: str, device: str) -> tuple[Any, Any, Any]:
    """The layer's input, weight and bias."""
    with safe_open(path, "pt") as file:

        def read(name: str) -> Any:
            return file.get_tensor(f"transformer.{name}").clone().to(device)

        words, positions = read("wte.weight"), read("wpe.weight")[:256]
        embedded = words[torch.randint(len(words), (len(positions),))] + positions
        x = torch.layer_norm(embedded, embedded.shape[1:], read("h.0.ln_1.weight"), read("h.0.ln_1.bias"))
        return x, read("h.0.attn.c_attn.weight"), read("h.0.attn.c_attn.bias")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--file", help="the model's model.safetensors; it is downloaded unless given")
    args = parser.parse_args()

    torch.manual_seed(0)
    path = args.file or hf_hub_download("distilbert/distilgpt2", "model.safetensors")
    x, weight, bias = first_layer(path, args.device)
    truth = torch.addmm(bias, x, weight)
    print(f"{'':25} {'weight, kB':>10} {'relative error':>15}")
    print(f"{'float32':25} {weight.nbytes // 1000:10}")
    for name, (x_block, weight_block) in RECIPES.items():
        a, a_scale = anystride.quantize(x, torch.float8_e4m3fn, x_block) if x_block else (x.bfloat16(), None)
        b, b_scale = anystride.quantize(weight, torch.float8_e4m3fn, weight_block)
        result = anystride.scaled_matmul(a, b, a_scale, b_scale, addend=bias, dtype=torch.float32)
        print(f"{name:25} {(b.nbytes + b_scale.nbytes) // 1000:10} {(result - truth).norm() / truth.norm():15.2%}")


if __name__ == "__main__":
    main()
