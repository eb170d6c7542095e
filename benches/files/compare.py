"""Times dimstream on files, beside `dbt snapshot` on DuckDB doing the same. See README.md."""

import argparse
import json
import math
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "dimstream-files"
DBT_PACKAGES = ["dbt-core>=1.11,<1.12", "dbt-duckdb"]
FIRST, SECOND = "2024-01-01.csv", "2024-01-02.csv"
# Each column's type in dimstream and in DuckDB.
COLUMNS = {
    "id": ("long", "BIGINT"),
    "name": ("string", "VARCHAR"),
    "email": ("string", "VARCHAR"),
    "city": ("string", "VARCHAR"),
    "tier": ("string", "VARCHAR"),
    "credit": ("decimal(10,2)", "DECIMAL(10,2)"),
    "born": ("date", "DATE"),
    "active": ("boolean", "BOOLEAN"),
}
CITIES = ["Oslo", "Lagos", "Lima", "Osaka", "Zürich", '"Portland, OR"', "Chennai", "Perth"]
TIERS = ["bronze", "silver", "gold", "platinum"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{self.seconds:8.3f} s {self.peak_mib:6.0f} MiB"


@dataclass(frozen=True)
class Snapshots:
    """Two snapshots in a folder, and how many versions they come to."""

    folder: Path
    versions: int


def make_snapshots(rows: int, seed: int) -> Snapshots:
    """Of the second snapshot's rows, 4% are changed, 0.5% gone and 0.5% new. Neither is in key order."""
    folder = CACHE / f"{rows}-rows-seed-{seed}"
    count = folder / "versions"
    if not count.exists():
        folder.mkdir(parents=True, exist_ok=True)
        chance, versions = random.Random(seed), rows
        stride = next(step for step in range(rows * 3 // 5, 2 * rows + 2) if math.gcd(step, rows) == 1)
        with (
            (folder / FIRST).open("w", encoding="utf-8") as first,
            (folder / SECOND).open("w", encoding="utf-8") as second,
        ):
            for file in first, second:
                file.write(",".join(COLUMNS) + "\n")
            for index in range(rows):
                key, traits, fate = index * stride % rows, chance.getrandbits(40), chance.random()
                before = row(key, traits)
                first.write(before)
                if fate >= 0.005:
                    second.write(row(key, traits + 1) if fate < 0.045 else before)
                if fate >= 0.995:
                    second.write(row(rows + key, traits))
                versions += 0.005 <= fate < 0.045 or fate >= 0.995
        count.write_text(str(versions))
    return Snapshots(folder, int(count.read_text()))


def row(key: int, traits: int) -> str:
    """Adding one to `traits` changes the tier."""
    rest = traits >> 8
    born = f"{1940 + rest % 60}-{1 + rest % 12:02}-{1 + rest % 28:02}"
    credit, active = f"{rest % 99991}.{rest % 100:02}", "true" if rest % 7 else "false"
    return (
        f"{key},Customer {rest:x},c{key}@example.com,{CITIES[rest % 8]},{TIERS[traits % 4]},{credit},{born},{active}\n"
    )


def run(command: Sequence[str | Path], folder: Path) -> Cost:
    """Runs a command in a folder, with its standard output going to the file `out` there."""
    with (folder / "out").open("wb") as out, (folder / "log").open("wb") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{command} failed:\n{(folder / 'log').read_text()}{(folder / 'out').read_text()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def typical(label: str, runs: int, state: Path, once: Callable[[], Cost]) -> Cost:
    """Prints and returns the median time and the highest memory. Each run starts from `state` as it is now."""
    saved, costs = state.with_suffix(".saved"), []
    state.mkdir(exist_ok=True)
    state.rename(saved)
    for _ in range(runs):
        shutil.rmtree(state, ignore_errors=True)
        shutil.copytree(saved, state)
        os.sync()
        costs.append(once())
    shutil.rmtree(saved)
    cost = Cost(statistics.median(cost.seconds for cost in costs), max(cost.peak_mib for cost in costs))
    print(f"  {label:32}{cost}", flush=True)
    return cost


def require_versions(who: str, found: int, snapshots: Snapshots) -> None:
    if found != snapshots.versions:
        sys.exit(f"{who} has {found} versions, but should have {snapshots.versions}")


def time_dimstream(binary: Path, snapshots: Snapshots, runs: int, folder: Path) -> Cost:
    """Returns the cost of the second snapshot."""
    columns = {name: types[0] for name, types in COLUMNS.items()}
    config = {"state": {"dir": "state"}, "dimensions": {"customer": {"key": ["id"], "columns": columns}}}
    (folder / "dimstream.yaml").write_text(json.dumps(config))
    (folder / "ten.csv").write_text(",".join(COLUMNS) + "\n" + "".join(row(key * 97, key) for key in range(10)))

    def timed(label: str, *arguments: str | Path) -> Cost:
        return typical(label, runs, folder / "state", lambda: run([binary, *arguments], folder))

    timed("first snapshot", "apply", "--snapshot", snapshots.folder / FIRST)
    second = timed("second snapshot, 5% changed", "apply", "--snapshot", snapshots.folder / SECOND)
    timed("export", "export")
    with (folder / "out").open("rb") as versions:
        require_versions("dimstream", sum(1 for _ in versions), snapshots)
    timed("history of one member", "history", "97")
    timed("apply of ten rows", "apply", "ten.csv")
    return second


def install_dbt() -> Path:
    """Returns the folder of its programs."""
    programs = CACHE / "dbt" / "bin"
    if not (programs / "dbt").exists():
        venv.create(programs.parent, with_pip=True, clear=True)
        subprocess.run([programs / "python", "-m", "pip", "install", "--quiet", *DBT_PACKAGES], check=True)
    return programs


def time_dbt(snapshots: Snapshots, runs: int, folder: Path) -> Cost:
    """Returns the cost of the second snapshot. DuckDB reads the CSV itself, and dbt's parse is cached."""
    programs, database = install_dbt(), "state/warehouse.duckdb"
    project = {"name": "bench", "profile": "bench", "flags": {"send_anonymous_usage_stats": False}}
    profile = {"target": "local", "outputs": {"local": {"type": "duckdb", "path": database}}}
    types = {name: types[1] for name, types in COLUMNS.items()}
    (folder / "dbt_project.yml").write_text(json.dumps(project))
    (folder / "profiles.yml").write_text(json.dumps({"bench": profile}))
    (folder / "snapshots").mkdir()
    (folder / "snapshots" / "customer.sql").write_text(
        "{% snapshot customer %}\n"
        f"{{{{ config(unique_key='id', strategy='check', check_cols={list(COLUMNS)[1:]}, hard_deletes='invalidate') }}}}\n"
        f"select * from read_csv('input.csv', header = true, columns = {types})\n"
        "{% endsnapshot %}\n"
    )

    def timed(label: str, name: str, runs: int) -> Cost:
        (folder / "input.csv").unlink(missing_ok=True)
        (folder / "input.csv").symlink_to(snapshots.folder / name)
        return typical(label, runs, folder / "state", lambda: run([programs / "dbt", "snapshot"], folder))

    timed("first snapshot", FIRST, 1)
    second = timed("second snapshot, 5% changed", SECOND, runs)
    results = json.loads((folder / "target" / "run_results.json").read_text())
    print(f"  {'of which running its SQL':32}{results['results'][0]['execution_time']:8.3f} s")
    count = f"import duckdb; print(duckdb.connect('{database}').sql('select count(*) from customer').fetchall()[0][0])"
    run([programs / "python", "-c", count], folder)
    require_versions("dbt", int((folder / "out").read_text()), snapshots)
    return second


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of dimstream")
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000], help="dbt gets the first")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-dbt", action="store_true")
    parser.add_argument("--prepare", action="store_true", help="only make the files and install dbt")
    options = parser.parse_args()

    inputs = {rows: make_snapshots(rows, options.seed) for rows in options.rows}
    if not options.no_dbt:
        install_dbt()
    if options.prepare:
        return
    base: Cost | None = None
    for rows, snapshots in inputs.items():
        print(f"dimstream, {rows:,} rows")
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            ours = time_dimstream(options.binary.resolve(), snapshots, options.runs, Path(folder))
        if base:
            print(f"The second snapshot took {ours.seconds / base.seconds:.1f} times as long as at {options.rows[0]:,}")
        elif not options.no_dbt:
            print(f"dbt on DuckDB, {rows:,} rows")
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                theirs = time_dbt(snapshots, options.runs, Path(folder))
            print(f"dimstream took the second snapshot {theirs.seconds / ours.seconds:.1f} times as fast")
        base = base or ours


if __name__ == "__main__":
    main()
