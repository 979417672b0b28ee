"""Tiny models with random weights, in the layouts of the published encoders."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

FRAME_SIZE = 200


def write_clap(directory):
    import torch
    import transformers as hf
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    audio = {
        "patch_embeds_hidden_size": 4,
        "hidden_size": 32,
        "depths": [2, 2, 2, 2],
        "num_attention_heads": [1, 2, 2, 2],
        "enable_fusion": True,
    }
    text = {"hidden_size": 16, "intermediate_size": 16, "vocab_size": 10}
    text |= {"num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    model = hf.ClapModel(hf.ClapConfig(audio_config=audio, text_config=text, projection_dim=24))
    for name, parameter in model.named_parameters():
        if "position_bias" in name:
            torch.nn.init.normal_(parameter)
        elif parameter.ndim > 1:
            torch.nn.init.normal_(parameter, std=parameter[0].numel() ** -0.5)
    model.audio_model.audio_encoder.batch_norm.running_mean.fill_(-20)
    model.audio_model.audio_encoder.batch_norm.running_var.fill_(400)
    model.save_pretrained(directory)
    words = "<s>", "<pad>", "</s>", "<unk>", "a", "buzz", "chirp", "whistle"
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.save(str(Path(directory, "tokenizer.json")))
    return model.eval()


def write_whisper(directory):
    import transformers as hf

    sizes = {f"{a}_{b}": 2 for a in ("encoder", "decoder") for b in ("layers", "attention_heads")}
    frame_count = 290  # of 0.6 s with its padding, so that the library pads no further
    config = hf.WhisperConfig(
        d_model=16,
        encoder_ffn_dim=16,
        decoder_ffn_dim=2,
        max_source_positions=frame_count,
        init_std=0.2,
        **sizes,
    )
    model = hf.WhisperForConditionalGeneration(config)
    model.save_pretrained(directory)
    return model.eval()


def create_cosine_filters():
    """Return (`FRAME_SIZE`, filters) windowed cosines, which make a coarse spectrum."""
    phases = np.pi * np.outer(np.arange(FRAME_SIZE), np.arange(1, FRAME_SIZE, 2)) / FRAME_SIZE
    return (np.hanning(FRAME_SIZE)[:, None] * np.cos(phases)).astype(np.float32)


def write_onnx_model(path, shape=(1, 8000), outputs=("spectrum",), metadata=None, filters=None):
    """Write a model of samples -> `frames` -> `filtered` -> `spectrum`, or its copy `embedding`."""
    filters = create_cosine_filters() if filters is None else filters
    constants = {"shape": np.array([1, -1, FRAME_SIZE]), "filters": filters}
    nodes = [
        helper.make_node("Reshape", ["inputs", "shape"], ["frames"]),
        helper.make_node("MatMul", ["frames", "filters"], ["filtered"]),
        helper.make_node("Abs", ["filtered"], ["spectrum"]),
        *(helper.make_node("Identity", ["spectrum"], [n]) for n in outputs if n != "spectrum"),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("inputs", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return str(path)


def write_litert_model(path, window_size, inner_name):
    """Write the same spectrum as the tensor `inner_name`, followed by a one-output classifier."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    filters, frame_count = create_cosine_filters().T.copy(), window_size // FRAME_SIZE
    constants = [filters, np.ones((1, len(filters)), np.float32)]
    tensors = [
        ("inputs", [1, window_size], 0),
        ("filters", filters.shape, 1),
        ("filtered", [frame_count, len(filters)], 0),
        (inner_name, [frame_count, len(filters)], 0),
        ("classifier", constants[1].shape, 2),
        ("logits", [frame_count, 1], 0),
    ]
    operators = [(0, [0, 1, -1], [2]), (1, [2], [3]), (0, [3, 4, -1], [5])]
    graph = schema.SubGraphT(
        tensors=[schema.TensorT(name=n, shape=list(shape), buffer=b) for n, shape, b in tensors],
        operators=[schema.OperatorT(opcodeIndex=c, inputs=i, outputs=o) for c, i, o in operators],
        inputs=[0],
        outputs=[5],
    )
    codes = schema.BuiltinOperator.FULLY_CONNECTED, schema.BuiltinOperator.ABS
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=c, builtinCode=c) for c in codes],
        subgraphs=[graph],
        buffers=[
            schema.BufferT(),
            *(schema.BufferT(data=c.ravel().view(np.uint8)) for c in constants),
        ],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    Path(path).write_bytes(builder.Output())
    return str(path)
