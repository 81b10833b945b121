import numpy as np
import pytest
import torch
from plain import PlainConvAttention, plain_graph
from torch import nn
from torch.nn import functional

import fewsound
from fewsound import FewsoundError
from fewsound.audio.synthetic import take
from fewsound.encoders.networks.pretrained import load_pretrained
from fewsound.encoders.networks.soundnet import SoundNet
from fewsound.encoders.networks.vggish import VGGish
from fewsound.encoders.windows import VGGISH_FRONT_END, Windows
from fewsound.training.networks.conv_attention import ConvAttention
from fewsound.training.networks.graph import GraphNetwork


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_conv_attention_equals_its_plain_form():
    fast, mel = ConvAttention(), torch.randn(6, 50, 64)
    torch.testing.assert_close(fast(mel), PlainConvAttention(fast)(mel), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("attention", ["none", "global", "intra-class"])
def test_the_graph_network_equals_its_dense_form(attention):
    network, features = GraphNetwork(12, attention), torch.randn(4, 8, 12)
    members = functional.pad(torch.eye(5)[[0, 0, 1, 1, 1, 2, 4]], (0, 0, 1, 0)).repeat(4, 1, 1)
    for training in (True, False):
        outputs = network.train(training)(features, members)[0], plain_graph(network, features, members, attention)
        torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-3)
    first = network.train().adjacency[0].score[0].linear.weight
    outputs = network(features, members)[0], plain_graph(network, features, members, attention)
    torch.testing.assert_close(
        *(torch.autograd.grad(own.square().sum(), first)[0] for own in outputs), atol=1e-3, rtol=1e-2
    )


def test_widths_are_the_papers():
    network = GraphNetwork(256, "none")
    assert [own.score[0].linear.in_features for own in network.adjacency] == [261, 309, 357]
    assert sum(parameter.numel() for parameter in SoundNet().parameters()) == 248_272


def test_vggish_front_end_by_hand():
    # A unit sine on FFT bin 32 has magnitude 100 under a Hann window of 400; triangles of height 1 share each bin out.
    mel = VGGISH_FRONT_END(np.sin(2 * np.pi * 1000 * np.arange(15_600) / 16_000).astype(np.float32))
    spectrum = np.abs(np.fft.rfft(np.sin(2 * np.pi * np.arange(400) / 16) * np.hanning(401)[:-1], 512))
    assert mel.shape == (96, 64) and spectrum[32] == pytest.approx(100)
    assert mel[0].sum() == pytest.approx(spectrum[6:235].sum(), rel=1e-3)
    assert mel[0].argmax() == round(65 * np.log(1700 / 825) / np.log(8200 / 825)) - 1


def test_torchvggish_layout_gives_torchvggishs_output(tmp_path):
    layers, channels = [], 1
    for size in (8, "P", 16, "P", 32, 32, "P", 64, 64, "P"):
        layers += [nn.MaxPool2d(2)] if size == "P" else [nn.Conv2d(channels, channels := size, 3, padding=1), nn.ReLU()]
    dense = nn.Sequential(nn.Linear(1536, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 128))
    theirs = nn.ModuleDict({"features": nn.Sequential(*layers), "embeddings": dense})
    torch.save(theirs.state_dict(), tmp_path / "vggish.pth")
    ours, mel = VGGish(0.125, from_scratch=False), 20 * torch.randn(3, 96, 64)
    load_pretrained(ours, tmp_path / "vggish.pth")
    expected = dense(theirs["features"](mel[:, None]).transpose(1, 3).transpose(1, 2).flatten(1))
    torch.testing.assert_close(ours(mel), expected, atol=1e-5, rtol=1e-4)
    with pytest.raises(FewsoundError, match=r"vggish\.pth.*features\.0\.weight"):
        load_pretrained(VGGish(0.25, from_scratch=False), tmp_path / "vggish.pth")


@pytest.mark.parametrize("names", [("conv{}", "batchnorm{}"), ("conv{}.0", "conv{}.1")])
def test_soundnet_ports_become_an_encoder(names, tmp_path, rng):
    layers, state, channels = [], {"conv6.weight": torch.zeros(1)}, 1
    for number, (filters, kernel, pool) in enumerate(
        [(16, 64, 8), (32, 32, 8), (64, 16, 1), (128, 8, 1), (256, 4, 1)], 1
    ):
        pair = nn.Conv2d(channels, channels := filters, (kernel, 1), (2, 1), (kernel // 2, 0)), nn.BatchNorm2d(filters)
        pair[1].running_var.uniform_(0.5, 2), pair[1].running_mean.normal_()
        layers += [*pair, nn.ReLU(), nn.MaxPool2d((pool, 1))]
        state |= {
            f"{name.format(number)}.{k}": v
            for name, own in zip(names, pair, strict=True)
            for k, v in own.state_dict().items()
        }
    torch.save(state, tmp_path / "sound8.pth")
    encoder, audio = fewsound.load_encoder(tmp_path / "sound8.pth"), fewsound.load_audio(take("siren", rng), 22_050)
    inputs = torch.from_numpy(Windows("waveform", 5)(audio.samples)[0])
    expected = nn.Sequential(*layers).eval()(inputs[:, None, :, None]).mean(dim=(2, 3))[0].detach()
    assert encoder.embed(audio)[0] @ functional.normalize(expected, dim=0).numpy() > 0.9995


def test_a_weights_file_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"conv1.weight": Payload()}, tmp_path / "sound8.pth")
    with pytest.raises(FewsoundError, match="would run code"):
        load_pretrained(SoundNet(), tmp_path / "sound8.pth")
    assert not (tmp_path / "ran").exists()
