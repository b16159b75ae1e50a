"""Made-up data folders, laid out as `wenliu data` writes them."""

import gzip
import json


def write_split(folder, split, rows):
    file = folder / f"{split}.jsonl.gz"
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
