"""Compare models of recognition memory by AIC, BIC, FIA and NML, and sample their Jeffreys posteriors.

Names load on first use, so importing the package loads neither Numba, PyMC nor matplotlib.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
