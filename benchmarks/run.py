"""Print the timings as Markdown tables: `python benchmarks/run.py [TOPIC...]`. Use a quiet machine."""

import importlib
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / ".venv-peers"))  # `make bench` fills it.
TOPICS = sorted(path.stem for path in Path(__file__).parent.glob("*.py") if "\ndef rows(" in path.read_text())

for topic in sys.argv[1:] or TOPICS:
    print(f"\n## {topic}\n\n| Job | dimspot, ms | Peer | Peer, ms | Ratio | Goal | Note |\n{'|---' * 7}|")
    for row in importlib.import_module(topic).rows():
        cells = [row.job, f"{row.ours * 1e3:.4g}", row.peer, f"{row.theirs * 1e3:.5g}"]
        cells += [f"{row.theirs / row.ours:.1f}", f"{row.goal or ''}", row.note]
        print("|", " | ".join(cells), "|", flush=True)
