"""Texts to token ids, with no text ever cut."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tokenizers
import torch
from torch import Tensor

from attrlens.errors import AttrlensError


def tokenize(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """Each text's tokens, with the model's marks. A text that would be cut is an error."""
    tokens = [tokenizer.encode(text, add_special_tokens=True) for text in texts]
    for text, ids in zip(texts, tokens, strict=True):
        if len(ids) > tokenizer.context_length:
            raise AttrlensError(
                f"This text has {len(ids)} tokens, and the model reads at most "
                f"{tokenizer.context_length}. Shorten it: {text!r}"
            )
    return tokens


class JsonTokenizer:
    """open_clip's ``HFTokenizer``, from the model's two files alone and without transformers."""

    def __init__(
        self, vocabulary: Path, settings: Path, context_length: int, clean: Callable[[str], str]
    ) -> None:
        self.context_length, self.clean = context_length, clean
        stored = tokenizers.Tokenizer.from_file(vocabulary)
        stored.padding = stored.truncation = None
        self.tokenizer = stored.compile()
        pad = json.loads(settings.read_bytes())["pad_token"]
        self.pad = self.tokenizer.token_to_id(pad["content"] if isinstance(pad, dict) else pad)

    def encode(self, text: str, add_special_tokens: bool = False) -> list[int]:
        """A text's tokens, without padding."""
        text = self.clean(text).encode(errors="replace").decode()
        return self.tokenizer.encode(text, add_special_tokens=add_special_tokens).ids

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """A row of tokens per text, padded to the model's length."""
        rows = tokenize(self, texts)
        return torch.tensor([ids + [self.pad] * (self.context_length - len(ids)) for ids in rows])
