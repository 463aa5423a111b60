"""PyFIM's closed item sets of the rows in a JSON file: ROWS MIN_USERS MIN_ITEMS list|count."""

import json
import sys
import time
from pathlib import Path

import fim

rows = json.loads(Path(sys.argv[1]).read_text())
shape = {"target": "c", "supp": -int(sys.argv[2]), "zmin": int(sys.argv[3])}
if sys.argv[4] == "list":
    print(json.dumps(fim.fpgrowth(rows, report="a", **shape)))
else:
    results = {}
    for miner in (fim.fpgrowth, fim.eclat):
        start = time.process_time()
        count = sum(miner(rows, report="#", **shape).values())
        results[miner.__name__] = {"count": int(count), "seconds": time.process_time() - start}
    print(json.dumps(results))
