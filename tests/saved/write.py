"""Saves a state for each kind that has none in the current format: python -m tests.saved.write

Released files are never rewritten, since every later release must open them.
"""

import json
from pathlib import Path

from streameval.storage import VERSION
from tests.kinds import KINDS, flat

folder = Path(__file__).parent / f"v{VERSION}"
folder.mkdir(exist_ok=True)
for name, kind in KINDS.items():
    if not (path := folder / f"{name}.state").exists():
        acc = kind.filled(30)
        acc.save(path)
        results = {str(key): value for key, value in flat(acc.compute()).items()}
        path.with_suffix(".json").write_text(json.dumps({"rows": acc.rows, **results}) + "\n")
