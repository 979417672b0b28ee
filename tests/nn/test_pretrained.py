"""Each model family, with small random weights, loaded from a directory."""

import json
import shutil
from functools import partial
from pathlib import Path

import pytest
import torch
import transformers as hf
from helpers import SHORT_RUN, TINY_DATA, get_error_message, run_cli, run_fit
from sounds import CLASSES, RATE, generate_sound, write_examples
from torch.nn.parallel import DistributedDataParallel

from audiofew import Chain, InputError, Recognizer
from audiofew.component import complete_description
from audiofew.export.torch_backend import load_pretrained_chain
from audiofew.nn.encoders import Pretrained

SMALL_CONFIG = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}


def create_whisper():
    sizes = {
        f"{part}_{name}": 2
        for part in ("encoder", "decoder")
        for name in ("layers", "attention_heads", "ffn_dim")
    }
    return hf.WhisperModel(hf.WhisperConfig(d_model=16, **sizes)), hf.WhisperFeatureExtractor()


def create_wav2vec2():
    config = hf.Wav2Vec2Config(conv_dim=[8] * 7, num_conv_pos_embedding_groups=2, **SMALL_CONFIG)
    return hf.Wav2Vec2ForCTC(config), hf.Wav2Vec2FeatureExtractor()


def create_ast(max_length=1024):
    config = hf.ASTConfig(max_length=max_length, **SMALL_CONFIG)
    return hf.ASTForAudioClassification(config), hf.ASTFeatureExtractor(max_length=max_length)


def create_clap(fusion=False):
    audio = {
        "enable_fusion": fusion,
        "hidden_size": 32,
        "patch_embeds_hidden_size": 4,
        "depths": [1] * 4,
        "num_attention_heads": [1] * 4,
    }
    config = hf.ClapConfig(
        text_config=SMALL_CONFIG | {"vocab_size": 9}, audio_config=audio, projection_dim=16
    )
    return hf.ClapModel(config), hf.ClapFeatureExtractor(
        truncation="fusion" if fusion else "rand_trunc"
    )


create_fused_clap = partial(create_clap, fusion=True)
MODEL_FACTORIES = create_whisper, create_wav2vec2, create_ast, create_clap, create_fused_clap


def save_model(create_model):
    torch.manual_seed(0)
    model, extractor = create_model()
    model.save_pretrained("model")
    extractor.save_pretrained("model")
    Path("model/README.md").write_text("---\nlicense: apache-2.0\n---\n")
    return model.eval(), extractor


@pytest.mark.parametrize("create_model", MODEL_FACTORIES)
def test_saved_chain_has_pretrained_weights_and_loads_without_source(create_model):
    model, _ = save_model(create_model)
    chain, waveforms = load_pretrained_chain("model"), torch.randn(2, 8000)
    parameter_sums = {float(value.detach().sum()) for value in model.parameters()}
    assert {float(value.sum()) for value in chain.encoder.parameters()} <= parameter_sums
    chain.save("a.safetensors")
    shutil.rmtree("model")
    loaded = Chain.load("a.safetensors")
    assert torch.allclose(loaded(waveforms)[:1], chain(waveforms[:1]), atol=1e-5)
    assert loaded(torch.randn(1, 50)).shape == (1, 16)
    assert loaded.encoder.licence.startswith("apache-2.0")


def test_whisper_matches_library_at_full_length():
    model, extractor = save_model(create_whisper)
    waveform = torch.randn(30 * RATE) / 9
    mel = extractor(waveform.numpy(), sampling_rate=RATE, return_tensors="pt").input_features
    actual = Pretrained(1, "model").eval().family(waveform[None])
    assert torch.allclose(actual, model.encoder(mel).last_hidden_state, atol=1e-5)


def test_fit_updates_weights_only_when_fine_tuning():
    save_model(create_whisper)
    before = load_pretrained_chain("model").encoder.state_dict()
    options = "--config=pretrained", "--model.encoder.source=./model", *TINY_DATA, *SHORT_RUN
    assert run_fit(*options, "--trainer.max_epochs=0", output="frozen")["test"]
    run_fit(*options[:1], "--config=fine_tune", *options[1:], output="tuned")
    for output_directory, is_unchanged in (("frozen", True), ("tuned", False)):
        after = Chain.load(f"{output_directory}/model.safetensors").encoder.state_dict()
        assert all(torch.equal(before[name], after[name]) for name in before) == is_unchanged
    test_command = "test", "--ckpt_path=tuned/checkpoints/best.ckpt", *SHORT_RUN[:2]
    assert "./model" in get_error_message(*test_command)
    run_cli(*test_command, "--model.encoder.source=./model")
    assert "Roll" in get_error_message("fit", *options, "--model.augment=Perturb")
    assert "Waveform" in get_error_message("fit", *options, "--model.features=LogMel")


def test_recognizer_enrolls_and_updates_with_pretrained_encoder():
    save_model(create_whisper)
    run_cli(
        "enroll", write_examples("ex", CLASSES[:2]), "--encoder=model", "--output=a.safetensors"
    )
    shutil.rmtree("model")
    run_cli("update", "a.safetensors", "--add", write_examples("more", CLASSES[2:]))
    predictions = Recognizer.load("a.safetensors").predict(
        [generate_sound(label, 9) for label in CLASSES], sample_rate=RATE
    )
    assert [prediction.nearest for prediction in predictions] == [*CLASSES]
    run_cli("explain", "a.safetensors", "ex/buzz/0.wav", "--output=a.png")


def test_rebuild_neither_downloads_nor_loads_remote_code():
    save_model(create_whisper)
    description = Pretrained(1, "model").describe()
    description["blueprint"]["config"] |= {"attn_implementation": "someone/kernel", "auto_map": {}}
    assert "someone" not in json.dumps(Pretrained.rebuild(description).describe())
    with pytest.raises(InputError, match="not described"):
        Pretrained.rebuild(description | {"blueprint": None})


@pytest.mark.parametrize("create_model", MODEL_FACTORIES)
@pytest.mark.parametrize("sample_count", [1600, 23_456])
def test_features_match_library_extractor(create_model, sample_count):
    _, extractor = save_model(create_model)
    adapter = Pretrained(1, "model").family
    waveforms = torch.randn(2, sample_count).cumsum(dim=1) * torch.tensor([[0.01], [1e-4]])
    options = {"padding": "longest"} if create_model is create_whisper else {}
    extracted = extractor(
        list(waveforms.numpy()), sampling_rate=adapter.sample_rate, return_tensors="pt", **options
    )
    expected = extracted[extractor.model_input_names[0]].float()
    if create_model is create_fused_clap:
        expected = expected[:, :1]  # the network ignores the other three copies
    torch.testing.assert_close(adapter.extract_features(waveforms), expected, atol=1e-3, rtol=0)


@torch.no_grad()
def test_fused_clap_matches_library():
    model, extractor = save_model(create_fused_clap)
    waveform = torch.randn(30_000) / 9
    inputs = extractor(waveform.numpy(), sampling_rate=48000, return_tensors="pt").input_features
    pooled = model.audio_model(inputs.float(), is_longer=torch.tensor([[False]])).pooler_output
    actual = Pretrained(1, "model").eval().family(waveform[None])[:, 0]
    torch.testing.assert_close(actual, model.audio_projection(pooled))


@pytest.mark.parametrize(("max_length", "seconds", "segment_count"), [(128, 3, 3), (1200, 12, 1)])
@torch.no_grad()
def test_ast_reads_whole_clip_in_segments_of_its_own_length(max_length, seconds, segment_count):
    save_model(partial(create_ast, max_length))
    chain, network_calls = load_pretrained_chain("model"), []
    chain.encoder.family.network.register_forward_hook(lambda *call: network_calls.append(call))
    waveforms = torch.randn(1, seconds * RATE).repeat(2, 1)
    waveforms[1, -RATE // 4 :] = 0
    original, with_silent_end = chain(waveforms)
    assert not torch.allclose(original, with_silent_end, atol=1e-5)
    assert len(network_calls) == segment_count


@pytest.mark.parametrize("create_model", MODEL_FACTORIES)
def test_fine_tuning_gives_every_trainable_parameter_a_gradient(create_model):
    save_model(create_model)
    encoder = Pretrained(1, "model", frozen=False).train()
    encoder(torch.randn(2, 1, 320, 10)).sum().backward()
    parameters = encoder.named_parameters()
    assert not [name for name, value in parameters if value.requires_grad and value.grad is None]


def test_wav2vec2_fine_tunes_under_ddp(tmp_path, request):
    save_model(create_wav2vec2)
    store = torch.distributed.FileStore(str(tmp_path / "store"), 1)
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    request.addfinalizer(torch.distributed.destroy_process_group)
    encoder = Pretrained(1, "model", frozen=False).train()
    parallel_encoder = DistributedDataParallel(encoder)
    for _ in range(10):  # DDP raises an error in the step after one that left a parameter unused
        parallel_encoder(torch.randn(2, 1, 320, 10)).square().sum().backward()
    assert all(value.grad.any() for value in encoder.family.network.feature_projection.parameters())


@pytest.mark.parametrize("create_model", MODEL_FACTORIES)
def test_training_step_needs_no_host_data(create_model):
    save_model(create_model)
    encoder = Pretrained(1, "model", frozen=False).train().to("meta")
    frames = encoder(torch.empty(2, 1, 320, 10, device="meta"))
    frames.sum().backward()
    assert frames.shape[:3] == (2, 16, 1)


def test_description_holds_no_absolute_path(tmp_path):
    save_model(create_whisper)
    source = str(tmp_path / "model")
    description = Pretrained(1, source).describe()
    assert str(tmp_path) not in json.dumps(description)
    blueprint = description["blueprint"] | {
        "licence": f"apache-2.0 (see the model card of {source})"
    }
    format_1_description = description | {"source": source, "blueprint": blueprint}
    assert complete_description(format_1_description) == description
