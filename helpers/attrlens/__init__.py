"""What the words in a CLIP classifier really measure.

The names are listed in ``__init__.pyi``, and load on first use, so that ``attrlens --help`` does
not wait for torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
