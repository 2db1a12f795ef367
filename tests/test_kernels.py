"""The matrix product and the convolutions against torch's plain ones."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from attrlens.encoder._fast.attention import attend, by_convolutions
from attrlens.encoder._fast.convolutions import ByteConv, Conv, Filters, Levels, fold, levels
from attrlens.encoder._fast.products import ACTIVATIONS, NONE, Fused, InBytes, Plain
from attrlens.tensors import has_bfloat16, has_onednn, linear, products_with

LAYOUTS = {
    "rows": lambda t: t,
    "columns": lambda t: t.mT.contiguous().mT,
    "gaps": lambda t: t.repeat_interleave(2, -1)[..., ::2],
}
PADDED = ((1, 1), (1, 1), (1, 1), 1)
needs_bytes = pytest.mark.skipif(not has_onednn(), reason="this CPU never computes in bytes")


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_linear_and_its_gradients_equal_the_plain_ones(layout, monkeypatch):
    monkeypatch.setattr("attrlens.tensors.has_avx512", has_onednn)  # so that every x86 tests it
    torch.manual_seed(0)
    leaves = [torch.randn(s, requires_grad=True) for s in ((3, 200, 256), (300, 256), (1, 300))]
    x, weight, bias = map(layout, leaves)
    ours, plain = linear(x, weight, bias[0]), F.linear(x, weight, bias[0])
    upstream = torch.randn_like(plain)
    gradients = [torch.autograd.grad(y, leaves, upstream, retain_graph=True) for y in (ours, plain)]
    torch.testing.assert_close((ours, gradients[0]), (plain, gradients[1]), atol=1e-3, rtol=1e-4)


@given(st.integers(1, 200), st.integers(1, 5))
def test_products_with_chosen_rows_are_the_same_in_a_pool_of_any_size(size, count):
    torch.manual_seed(size)
    vectors, words, chosen = (
        torch.randn(3, 8),
        torch.randn(size, 8),
        torch.randint(size, (3, count)),
    )
    expected = (words[chosen] * vectors[:, None]).sum(2)
    assert torch.allclose(products_with(vectors, words, chosen), expected, atol=1e-5)


@torch.no_grad()
@pytest.mark.parametrize("with_skip", [False, True])
def test_a_folded_convolution_equals_its_parts(with_skip):
    torch.manual_seed(0)
    conv, norm = torch.nn.Conv2d(4, 6, 3, padding=1, bias=False), torch.nn.BatchNorm2d(6).eval()
    for statistic in (norm.running_mean, norm.running_var, norm.weight, norm.bias):
        statistic.uniform_(0.5, 2)
    x, skip = torch.randn(2, 4, 5, 5), torch.randn(2, 6, 5, 5) * with_skip
    expected = (norm(conv(x)) + skip).relu()
    x, skip = (t.contiguous(memory_format=torch.channels_last) for t in (x, skip))
    ours = Conv(fold(conv, norm), torch.float32)(x, skip if with_skip else None)
    assert torch.allclose(ours, expected, atol=1e-5)


@torch.no_grad()
def test_levels_are_those_of_a_rectified_gaussian():
    norm = torch.nn.BatchNorm2d(4)
    norm.weight.copy_(torch.tensor([1.0, -2.0, 1.0, 0.0]))
    norm.bias.copy_(torch.tensor([0.0, 1.0, -50.0, 3.0]))
    step, mean = levels(norm)
    assert (255 * step).tolist() == pytest.approx([10, 21, 2, 3])
    assert mean.tolist() == pytest.approx([0.3989, 1.3956, 0, 3], abs=1e-4)


def byte_case(seed, count=2):
    torch.manual_seed(seed)
    x = torch.randint(256, (count, 16, 6, 6), dtype=torch.uint8)
    if not has_bfloat16():
        x[:, ::2] //= 64  # AVX2 clips the sum of two neighbours that are both near 255
    step = torch.rand(16) + 0.5
    filters = Filters(torch.randn(8, 16, 3, 3) / 12, 100 * torch.randn(8), PADDED)
    plain = F.conv2d(x * step[:, None, None], filters.weight, filters.bias, padding=1)
    conv = ByteConv(filters, Levels(step, x.float().mean((0, 2, 3)) * step))
    return conv, x.contiguous(memory_format=torch.channels_last), plain


@needs_bytes
@given(st.integers(0, 10**6), st.integers(1, 3))
def test_a_byte_convolution_is_close_to_the_plain_one_and_saturates(seed, count):
    conv, x, plain = byte_case(seed, count)
    assert conv(x).dtype == torch.uint8
    assert (conv(x) - plain.clamp(0, 255)).abs().max() < 8  # of 255


@needs_bytes
@given(st.integers(0, 10**6))
def test_a_byte_convolution_adds_to_a_skip_connection_of_any_size(seed):
    conv, x, plain = byte_case(seed)
    skip = (500 * torch.randn_like(plain)).to(torch.bfloat16, memory_format=torch.channels_last)
    expected = (plain + skip).relu()
    assert torch.allclose(conv(x, skip).float(), expected, atol=8, rtol=0.01)


PLAIN_FORMS = (F.gelu, lambda x: F.gelu(x, approximate="tanh"), F.silu, lambda x: x)


@pytest.mark.skipif(not has_onednn(), reason="the kernels are for x86")
@pytest.mark.parametrize("kind", [Plain, lambda *parts: Fused(*parts, torch.float32)])
def test_a_float32_product_equals_its_parts(kind):
    torch.manual_seed(0)
    x, weight, bias, skip = map(torch.randn, ((2, 5, 32), (8, 32), (8,), (2, 5, 8)))
    plain = F.linear(x, weight, bias)
    for activation, function in zip((*ACTIVATIONS, NONE), PLAIN_FORMS, strict=True):
        assert torch.allclose(kind(weight, bias, activation)(x), function(plain), atol=1e-5)
    assert torch.allclose(kind(weight, bias, NONE)(x, skip), plain + skip, atol=1e-5)


@needs_bytes
@given(st.integers(0, 10**6), st.sampled_from([1, 30]))
def test_a_byte_product_is_close_for_every_token_whatever_the_others_hold(seed, outlier):
    torch.manual_seed(seed)
    x, weight, bias = torch.randn(1, 6, 256), torch.randn(64, 256), torch.randn(64)
    x[..., 7] *= outlier
    weight[:, 7] /= outlier
    x[:, 0] *= 1000
    product, plain = InBytes(weight, bias), F.linear(x, weight, bias)
    assert ((product(x) - plain).norm(dim=2) / plain.norm(dim=2)).max() < 0.15
    assert torch.allclose(product(x)[:, 1:], product(x[:, 1:]), atol=1e-4)
    assert torch.allclose(product(0 * x), bias.expand_as(plain))


@needs_bytes
def test_the_largest_bytes_do_not_overflow():
    spike = (torch.arange(64) % 16 == 0).float()[None]  # rotated, every channel is alike
    assert InBytes(spike, torch.zeros(1))(spike).item() == pytest.approx(4)


@pytest.mark.skipif(not has_onednn(), reason="the kernels are for x86")
@given(st.integers(1, 3), st.sampled_from([1, 5, 130]), st.integers(1, 3))
def test_every_form_of_attention_equals_the_formula(images, queries, heads):
    torch.manual_seed(0)
    query, key, value = torch.randn(images, 130, 3, heads, 8).unbind(2)
    query = query[:, :queries]
    shares = torch.einsum("iqhc,ikhc->ihqk", query, key).softmax(3)
    plain = torch.einsum("ihqk,ikhc->iqhc", shares, value)
    for form in (attend, by_convolutions):
        assert torch.allclose(form(query, key, value), plain, atol=1e-5)
    if has_bfloat16():
        reduced = attend(query.bfloat16(), key.bfloat16(), value.bfloat16())
        assert (reduced - plain).norm() < 0.03 * plain.norm()
