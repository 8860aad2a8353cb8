"""Run the races, and write their rows to docs/benchmarks.md."""

import argparse
import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import table
from benchmarks.harness.race import Race, Skipped, WrongAnswer
from covey.compute.threads import thread_count


def all_races() -> list[Race]:
    families = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if not module.ispkg]
    return [race for name in families if name != "__main__" for race in import_module(f"benchmarks.{name}").races()]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="*", help="run only the races whose names contain all of these")
    parser.add_argument("--dry", action="store_true", help="print the rows without writing them")
    arguments = parser.parse_args()

    # The peers read these as they load, so they are set before any family is imported.
    for library in "OMP", "OPENBLAS", "MKL":
        os.environ[f"{library}_NUM_THREADS"] = str(thread_count())

    races = all_races()
    chosen = [race for race in races if all(word.lower() in race.name.lower() for word in arguments.only)]
    if not chosen:
        parser.error("no race has such a name. The races:\n" + "\n".join(race.name for race in races))
    status = 0
    for race in chosen:
        try:
            row = table.row(race, race.run())
        except Skipped as reason:
            print(f"Skipped {race.name}: {reason}")
        except WrongAnswer as fault:
            print(f"WRONG ANSWER in {race.name}: {fault}")
            status = 1
        else:
            print(row, flush=True)
            if not arguments.dry:
                table.write(row, [race.name for race in races])
    return status


if __name__ == "__main__":
    sys.exit(main())
