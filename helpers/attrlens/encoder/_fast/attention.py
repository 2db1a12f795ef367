"""Attention with no mask, on x86. Torch's own gives its products to MKL, which is slow on AMD."""

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.tensors import has_avx512

_MANY = 128  # with fewer queries, setting a convolution up takes longer than it saves


def _by_head(x: Tensor, filters: Tensor) -> Tensor:
    """Tokens x heads x n, times heads x m x n. oneDNN takes that only as a grouped convolution."""
    picture = x.reshape(1, 1, len(x), -1).contiguous().permute(0, 3, 1, 2)
    weight = filters.flatten(0, 1).contiguous()[:, :, None, None]
    y = torch.mkldnn_convolution(picture, weight, None, (0, 0), (1, 1), (1, 1), len(filters))
    return y.permute(0, 2, 3, 1).reshape(len(x), len(filters), -1)


def by_convolutions(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """One image at a time, through oneDNN."""
    mixed = [
        _by_head(_by_head(q, k.transpose(0, 1)).softmax(-1), v.permute(1, 2, 0))
        for q, k, v in zip(query, key, value, strict=True)
    ]
    return torch.stack(mixed)


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """The mixed values. All are images x tokens x heads x channels, and the query is scaled."""
    q, k, v = (part.transpose(1, 2) for part in (query, key, value))
    if query.dtype == torch.bfloat16:  # torch gives plain products of this type to oneDNN
        scores = q @ k.contiguous().mT
        shares = scores.flatten(0, 2).to_mkldnn().softmax(1).to_dense()
        return (shares.view_as(scores) @ v).transpose(1, 2)
    if (
        query.shape[1] >= _MANY
        and has_avx512()
        and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
    ):
        return by_convolutions(query, key, value)
    return F.scaled_dot_product_attention(q, k, v, scale=1.0).transpose(1, 2)
