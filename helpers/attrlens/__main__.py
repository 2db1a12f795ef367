"""``python -m attrlens``, which is how torchrun starts it."""

import sys

from attrlens.cli import main

sys.exit(main())
