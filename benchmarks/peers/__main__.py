"""Run `FRAMEWORK BATCH MODEL [FOLDER]`, on the broker and topics that `WENLIU_*` names."""

import gc
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.peers.models import MODELS
from wenliu.settings import KafkaSettings

framework, batch, model, *folder = sys.argv[1:]
app = import_module(f"benchmarks.peers.{framework}_app")
answer = MODELS[model](*map(Path, folder))
# As in wenliu's worker: a batch is many small objects without cycles.
gc.freeze()
gc.set_threshold(100_000)
app.run(KafkaSettings(), answer, int(batch))
