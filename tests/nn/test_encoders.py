import pytest
import torch
import torch.nn.functional as F

from audiofew import Chain, InputError
from audiofew.features import DeltaLogMel, LogMel
from audiofew.nn.encoders import CRNN, ChouCNN, MCTAEmbedding, ProtoCNN
from audiofew.nn.heads import Prototypes
from audiofew.nn.pooling import FeatureAttention, LastFrame, MeanPooling


@pytest.mark.parametrize(
    ("features", "encoder_class", "input_shape", "output_shape"),
    [
        (LogMel(), ProtoCNN, (1, 128, 161), (384, 1, 40)),
        (LogMel(), ChouCNN, (1, 128, 161), (384, 8, 10)),
        (DeltaLogMel(), MCTAEmbedding, (3, 128, 431), (512, 1, 52)),
    ],
)
@torch.no_grad()
def test_five_second_clip_has_published_shapes(features, encoder_class, input_shape, output_shape):
    chain = Chain(features, encoder_class(features.planes), MeanPooling(1), Prototypes(1)).eval()
    inputs = chain.standardize_features(features(torch.randn(1, 5 * features.sample_rate)))
    assert inputs.shape[1:] == input_shape
    assert chain.encoder(inputs).shape[1:] == output_shape


def test_taps_are_attention_weighted_averages_of_block_outputs():
    encoder = ProtoCNN(1, [3, 4, 5], [(4, 2), (4, 2), (8, 1)], [2, 0])
    chain = Chain(LogMel(), encoder, FeatureAttention(5), Prototypes(5)).eval()
    inputs = torch.randn(2, 1, 128, 16)
    weights = chain.compute_time_attention(inputs).mean(dim=1).repeat_interleave(2, dim=1) / 2
    regions = (encoder.blocks[0](inputs) * weights[:, None, None]).sum(dim=3).chunk(2, dim=2)
    expected = torch.cat([region.mean(dim=2) for region in regions], dim=1)
    assert torch.allclose(chain.embed(inputs)[:, 5:], expected, atol=1e-5)
    assert chain.train().embed(inputs).shape == (2, 5)


@torch.no_grad()
def test_crnn_with_last_frame_matches_direct_loop():
    encoder, pooling = CRNN(1, channels=5), LastFrame(5, 4)
    chain = Chain(LogMel(), encoder, pooling, Prototypes(4)).eval()
    inputs = maps = torch.randn(2, 1, 128, 250)
    for block in encoder.blocks:
        maps = F.max_pool2d(block.norm(block.conv(maps)).relu(), 3)
    assert maps.shape == (2, 5, 1, 3)
    rnn, state = encoder.rnn, torch.zeros(2, 5)
    for frame in maps[:, :, 0].unbind(dim=2):
        from_input = F.linear(frame, rnn.weight_ih_l0, rnn.bias_ih_l0)
        state = torch.tanh(from_input + F.linear(state, rnn.weight_hh_l0, rnn.bias_hh_l0))
    expected = pooling.layers(state + frame)
    torch.testing.assert_close(chain.embed(inputs), expected)
    assert chain.compute_time_attention(inputs).tolist() == [[[0, 0, 1]]] * 2
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(chain.embed(inputs), expected, atol=0.05, rtol=0.05)
    assert chain(torch.randn(1, 100)).shape == (1, 4)


@pytest.mark.parametrize(
    ("encoder", "band_count"), [(CRNN(1), 80), (CRNN(1), 162), (ProtoCNN(1, [2, 2, 2]), 64)]
)
def test_unsupported_band_count_is_refused(encoder, band_count):
    with pytest.raises(InputError, match=f"bands={band_count} is invalid"):
        encoder.check_band_count(band_count)
