"""usage: private.py LIBRARY...

Loads each library privately, as Python loads its modules. The first one starts MPI, and each that is built
from sentinels.F90 runs as soon as it is loaded, and again at the end.
"""

import ctypes
import os
import sys

loaded = []
for name in sys.argv[1:]:
    loaded.append(ctypes.CDLL(name, os.RTLD_LOCAL))
    if len(loaded) == 1:
        loaded[0].MPI_Init(None, None)
    if hasattr(loaded[-1], "use_sentinels"):
        loaded[-1].use_sentinels()
modules = [library for library in loaded if hasattr(library, "use_sentinels")]
assert modules
modules[0].use_sentinels()
loaded[0].MPI_Finalize()
