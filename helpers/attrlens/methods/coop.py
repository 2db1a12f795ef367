"""CoOp: context vectors learned by gradient descent through the frozen text encoder."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from attrlens.encoder.context import CONTEXT, with_context
from attrlens.encoder.encoder import Encoder, reduced_dtype
from attrlens.errors import AttrlensError
from attrlens.methods.base import Method, batches
from attrlens.progress import progress

_WARM_UP_RATE = 1e-5


class CoOp(Method):
    """CoOp (Zhou et al. 2022): 16 learned word vectors in front of every class name.

    The defaults are the published schedule: SGD with momentum, one epoch of warm-up, and then a
    cosine. As in the original, the training passes run in 16 bits where the hardware has them.

    Args:
        names: the class names, in the order of the sorted labels.
        backbone: the model. It needs CLIP's own kind of text encoder.
        epochs: passes over the images.
        batch: images per step.
        rate: the learning rate.
        seed: for the first vectors and the order of the batches.
    """

    def __init__(
        self,
        names: Sequence[str],
        backbone: str = "RN50",
        epochs: int = 50,
        batch: int = 32,
        rate: float = 0.002,
        seed: int = 0,
    ) -> None:
        self.names, self.backbone, self.epochs = names, backbone, epochs
        self.batch, self.rate, self.seed = batch, rate, seed

    def _rate_at(self, epoch: int) -> float:
        cosine = (1 + math.cos(math.pi * epoch / self.epochs)) / 2
        return self.rate * cosine if epoch else _WARM_UP_RATE

    def _learn(self, X: Tensor, y: Tensor) -> None:
        if len(self.names) != len(self.classes_):
            raise AttrlensError("names should hold one name for each class of y.")
        encoder = Encoder(self.backbone)
        device, dtype = encoder.device, reduced_dtype(encoder.device)
        embed, width = with_context(encoder, self.names)
        start = torch.randn(CONTEXT, width, generator=torch.Generator().manual_seed(self.seed))
        context = (0.02 * start).to(device).requires_grad_()
        optimiser = torch.optim.SGD([context], lr=self.rate, momentum=0.9, weight_decay=5e-4)
        per_epoch, shuffled = math.ceil(len(X) / self.batch), batches(len(X), self.batch, self.seed)
        with progress(self.epochs * per_epoch, "training CoOp") as bar:
            for step, rows in zip(range(self.epochs * per_epoch), shuffled, strict=False):
                with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                    texts = embed(context)
                logits = encoder.logit_scale * X[rows].to(device) @ F.normalize(texts.float()).T
                optimiser.param_groups[0]["lr"] = self._rate_at(step // per_epoch)
                optimiser.zero_grad()
                F.cross_entropy(logits, y[rows].to(device)).backward()
                optimiser.step()
                bar.update()
        self.coef_ = encoder.logit_scale * F.normalize(embed(context.detach()))
        self.intercept_ = self.coef_.new_zeros(len(self.coef_))
