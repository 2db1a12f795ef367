"""The text encoder as a function of word vectors that can be learned."""

from collections.abc import Callable, Sequence
from functools import partial

from torch import Tensor

from attrlens.encoder._fast.text import can_pack, encode_packed, pack
from attrlens.encoder.encoder import Encoder
from attrlens.errors import AttrlensError

CONTEXT = 16


def placeholder_prompts(names: Sequence[str]) -> list[str]:
    """Sixteen placeholders, whose word vectors will be learned, and then the class name."""
    return [f"{'X ' * CONTEXT}{name}." for name in names]


def with_context(encoder: Encoder, names: Sequence[str]) -> tuple[Callable[[Tensor], Tensor], int]:
    """A function from the placeholders' vectors to each prompt's embedding, and a vector's width."""
    if not can_pack(encoder.model):
        raise AttrlensError(
            f"CoOp needs CLIP's causal text encoder, which {encoder.backbone} lacks."
        )
    packed = pack(encoder.tokenize(placeholder_prompts(names)), encoder.device)
    width = encoder.model.token_embedding.embedding_dim
    return partial(encode_packed, encoder.model, packed), width
