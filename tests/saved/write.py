"""Saves a state for each kind that has none yet: python -m tests.saved.write FOLDER

Released files are never rewritten, since every later release must open them.
"""

import json
import sys
from pathlib import Path

from tests.kinds import KINDS, flat

saved = Path(__file__).parent
folder = saved / sys.argv[1]
folder.mkdir(exist_ok=True)
for name, kind in KINDS.items():
    if not any(saved.glob(f"v*/{name}.state")):
        acc, path = kind.filled(30), folder / f"{name}.state"
        acc.save(path)
        results = {str(key): value for key, value in flat(acc.compute()).items()}
        path.with_suffix(".json").write_text(json.dumps({"rows": acc.rows, **results}) + "\n")
