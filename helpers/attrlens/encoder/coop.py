"""CoOp: context vectors learned by gradient descent through the frozen text encoder."""

import itertools
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.encoder._fast.text import can_pack, encode_packed, pack
from attrlens.encoder.encoder import Encoder, reduced_dtype
from attrlens.errors import AttrlensError
from attrlens.methods.scoring import TEMPERATURE, Scorer
from attrlens.methods.selection import batches
from attrlens.progress import progress

CONTEXT = 16


def coop_prompts(names: Sequence[str]) -> list[str]:
    """Sixteen placeholders, whose word vectors will be learned, and then the class name."""
    return [f"{'X ' * CONTEXT}{name}." for name in names]


def fit_coop(
    encoder: Encoder,
    names: Sequence[str],
    images: Tensor,
    targets: Tensor,
    steps: int,
    batch: int = 32,
    rate: float = 0.002,
    seed: int = 0,
) -> Scorer:
    """Learn one context for all classes: SGD with momentum and a cosine schedule.

    As in the original, the training passes run in 16 bits where the hardware has them.
    """
    model, device = encoder.model, encoder.device
    if not can_pack(model):
        raise AttrlensError(
            f"CoOp needs CLIP's causal text encoder, which {encoder.backbone} lacks."
        )
    packed = pack(encoder.tokenize(coop_prompts(names)), device)
    shape, generator = (
        (CONTEXT, model.token_embedding.embedding_dim),
        torch.Generator().manual_seed(seed),
    )
    context = (0.02 * torch.randn(shape, generator=generator)).to(device).requires_grad_()
    optimiser = torch.optim.SGD([context], lr=rate, momentum=0.9, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    dtype = reduced_dtype(device)
    with progress(steps, "training CoOp") as bar:
        for rows in itertools.islice(batches(len(images), batch, seed), steps):
            with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                texts = encode_packed(model, packed, context)
            logits = TEMPERATURE * images[rows].to(device) @ F.normalize(texts.float(), dim=1).T
            optimiser.zero_grad()
            F.cross_entropy(logits, targets[rows].to(device)).backward()
            optimiser.step()
            schedule.step()
            bar.update()
    return Scorer(TEMPERATURE * F.normalize(encode_packed(model, packed, context.detach()), dim=1))
