"""Whether the run that adds the hundredth span costs what the one that adds the tenth does.

Each span is a tenth of the taxi trips. Training is on the newest five, for two seconds. The spans
between the two arrive all at once, as in a backfill.
"""

import tempfile
import time
from pathlib import Path

import yaml

from benchmarks import peers, taxi
from benchmarks.tables import COMMAND


def main():
    trips = taxi.trips()
    print("| Spans added | The run | Then one with nothing new |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        config = Path(name, "config.yaml")
        settings = {"data": "data", "label": taxi.LABEL, "root": "root", "time_budget": 2}
        config.write_text(yaml.safe_dump(settings | {"spans": {"window": 5}}))

        def run():
            started = time.perf_counter()
            peers.run(COMMAND, "run", "--json", "--config", config, statuses=(0, 3))
            return time.perf_counter() - started

        for first, last in ((1, 9), (10, 10), (11, 99), (100, 100)):
            for n in range(first, last + 1):
                taxi.write_span(Path(name, "data"), n, trips.sample(frac=0.1, random_state=n))
            print(f"| {first} to {last} | {run():.1f} s | {run():.2f} s |", flush=True)


if __name__ == "__main__":
    main()
