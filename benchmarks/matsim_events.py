"""Read MATSim events into legs, against matsim-tools merely iterating over them.

    python benchmarks/matsim_events.py

The peer is GPL and no dependency: install `matsim-tools` to compare with it. The input is a real run,
repeated on later days with new persons and vehicles, and gzipped.
"""

import gzip
import re
import tempfile
from pathlib import Path

from harness import DATA, check, has_peer, measure, show

RUNS = DATA / "matsim"
NANTES = RUNS / "nantes/output_events.xml.gz"
DAYS = 3


def repeated(file, days, folder):
    head, body = gzip.decompress(file.read_bytes()).decode().split('<events version="1.0">')
    body, copy = body.rpartition("</events>")[0], Path(folder, f"{days}.{file.name}")
    body = re.sub(r'\b(person|vehicle|driverId|vehicleId)="', r'\1="DAY_', body)
    parts = re.split(r'(?<= time=")([\d.]+)', body)
    times = list(map(float, parts[1::2]))
    with gzip.open(copy, "wt", compresslevel=3, encoding="utf-8") as out:
        out.write(f'{head}<events version="1.0">')
        for day in range(days):
            parts[1::2] = [str(time + 2 * 86_400 * day) for time in times]
            out.write("".join(parts).replace("DAY_", f"{day}_"))
        out.write("</events>\n")
    return copy, days * len(times)


def streamed(file):
    from waygraph.loaders.matsim_events import event_legs
    from waygraph.loaders.sources import existing_file

    return lambda: sum(1 for _ in event_legs(existing_file(file)))


def kept(file):
    from waygraph.loaders.matsim_events import event_legs
    from waygraph.loaders.matsim_legs import road_legs
    from waygraph.loaders.matsim_network import read_links
    from waygraph.loaders.sources import existing_file
    from waygraph.model.ledger import Ledger

    links = read_links(existing_file(RUNS / "nantes/output_network.xml.gz"), "EPSG:2154")
    return lambda: len(road_legs(event_legs(existing_file(file)), links, {}, Ledger("legs")))


def iterated(file):
    import matsim

    return lambda: sum(1 for _ in matsim.event_reader(str(file)))


def compare(name, file, events, *, peer, repeats):
    ours = show(f"{name}, {events:,} events: waygraph, into legs", measure(streamed, file, repeats=repeats))
    if peer:
        theirs = show("  matsim-tools, iterating", measure(iterated, file, repeats=repeats, warm_up=False))
        assert theirs.result == events
        check("  times the speed of matsim-tools", theirs.seconds / ours.seconds, at_least=2)
    return ours


def main():
    peer = has_peer("matsim")
    measure(streamed, NANTES, repeats=1)  # compiles the scanner, which would count as memory below
    with tempfile.TemporaryDirectory() as folder:
        small, large = (repeated(NANTES, days, folder) for days in (DAYS, 10 * DAYS))
        once = compare("Nantes", *small, peer=peer, repeats=3)
        tenfold = compare("Nantes", *large, peer=peer, repeats=1)
        assert tenfold.result == 10 * once.result
        check(
            "peak memory at ten times the input, over that at once",
            tenfold.peak_mb / once.peak_mb,
            at_most=1.1,
        )
        for file, events in (small, large):
            show(f"Nantes, {events:,} events: road legs checked and kept", measure(kept, file, repeats=1))
        for name, file, days in (
            ("Porto's metro", "porto/metro_run.output_events.xml.gz", 2),
            ("equil (short legs)", "tiny/equil.output_events.xml.gz", 60),
        ):
            compare(name, *repeated(RUNS / file, days, folder), peer=peer, repeats=3)


if __name__ == "__main__":
    main()
