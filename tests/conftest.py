import hashlib
import os
import tempfile
from pathlib import Path

# Numba notices a change only in a kernel's own file, not in the helpers that it calls. Keying the cache on all of
# them keeps the tests from running stale code.
_sources = [path.read_bytes() for path in sorted((Path(__file__).parents[1] / "cattree").rglob("*.py"))]
_stamp = hashlib.sha256(b"".join(text for text in _sources if b"numba" in text or b"compiled.jit" in text)).hexdigest()
os.environ["NUMBA_CACHE_DIR"] = str(Path(tempfile.gettempdir()) / f"cattree-kernels-{_stamp[:16]}")
os.environ["MPLBACKEND"] = "Agg"
