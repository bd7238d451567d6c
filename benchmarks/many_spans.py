"""Whether the run that adds the hundredth span costs what the one that adds the tenth does.

Each span is a tenth of the taxi trips. Training is on the newest five, for two seconds.
"""

import tempfile
import time
from pathlib import Path

import yaml

from benchmarks import peers, taxi
from benchmarks.tables import COMMAND


def main():
    trips = taxi.trips()
    print("| Span | A run that adds it | A run with nothing new |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        config = Path(name, "config.yaml")
        settings = {"data": "data", "label": taxi.LABEL, "root": "root", "time_budget": 2}
        config.write_text(yaml.safe_dump(settings | {"spans": {"window": 5}}))

        def run():
            started = time.perf_counter()
            peers.run(COMMAND, "run", "--json", "--config", config, statuses=(0, 3))
            return time.perf_counter() - started

        for number in range(1, 101):
            taxi.write_span(Path(name, "data"), number, trips.sample(frac=0.1, random_state=number))
            if number in (9, 99):
                run()
            elif number in (10, 100):
                print(f"| {number} | {run():.1f} s | {run():.2f} s |", flush=True)


if __name__ == "__main__":
    main()
