"""Support vector machines as the quadratic programs they are."""

import lazy_loader

__version__ = "0.2.4"

# The public names are listed in __init__.pyi. Each is imported on first use, so that a program
# pays only for the libraries that it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
