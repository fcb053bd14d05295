"""Lightning, for any network. A family brings its own settings and task, and nothing here names one."""

import os

# An operator that Apple's GPUs lack then runs on the processor. Torch reads this as it is imported.
os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")
