"""Find the files of a MATSim run: `[ID.][output_]events.xml[.gz]` and those named like it."""

import re
from dataclasses import dataclass
from pathlib import Path

from waygraph.loaders.matsim_xml import root_of
from waygraph.loaders.sources import existing_file, plain_suffix
from waygraph.model.errors import InputError

_NAME = re.compile(r"(?P<run>[^.].*?[._]|)(?P<output>output_)?(?P<kind>[a-z]+)\.xml(\.\w+)?", re.IGNORECASE)


@dataclass(frozen=True)
class RunFiles:
    """`legs` is the events or the plans. With events, `plans` only tell who the persons are."""

    legs: Path
    has_events: bool
    plans: Path | None
    network: Path
    schedule: Path | None

    def all(self) -> list[Path]:
        """The files that are read."""
        return [file for file in (self.legs, self.plans, self.network, self.schedule) if file]


def find_run(
    path: Path, *, network: Path | None = None, schedule: Path | None = None, plans: Path | None = None
) -> RunFiles:
    """The run of an events file, a plans file or an output folder. Files not named are looked for beside it."""
    main = _main_file(path) if path.is_dir() else path
    root = root_of(existing_file(main)).tag
    if root == "plans":
        raise InputError(
            f"{main} has plans of format 4, whose routes lack links. Write them again with MATSim."
        )
    if root not in ("events", "population"):
        raise InputError(f"{main} holds <{root}>, not MATSim events or plans. Name those, or their folder.")
    if root == "population" and plans:
        raise InputError(f"{main} holds plans already, and --plans is for events. Leave it out.")
    network = network or _beside(main, "network")
    if network is None:
        raise InputError(f"There is no network of the same run beside {main}. Name it with --matsim-network.")
    existing_file(network)
    schedule = schedule or _beside(main, "transitschedule") or _beside(network, "transitschedule")
    if root == "population":
        return RunFiles(main, False, None, network, schedule)
    return RunFiles(main, True, plans or _beside(main, "plans"), network, schedule)


def _named(folder: Path, kind: str) -> dict[str, Path]:
    """For each run in a folder, its file of one kind; the output, if the input is there too."""
    found = [
        (bool(name["output"]), file, name["run"].removesuffix("output_"))
        for file in folder.iterdir()
        if (name := _NAME.fullmatch(file.name))
        and name["kind"].lower() == kind
        and plain_suffix(file.name) == ".xml"
    ]
    return {run: file for _, file, run in sorted(found)}


def _beside(file: Path, kind: str) -> Path | None:
    name = _NAME.fullmatch(file.name)
    run = name and name["run"].removesuffix("output_").removesuffix("output_experienced_")
    return None if run is None else _named(file.parent, kind).get(run)


def _main_file(folder: Path) -> Path:
    runs = _named(folder, "events") or {
        run: file for run, file in _named(folder, "plans").items() if not run.endswith("experienced_")
    }
    if not runs:
        raise InputError(
            f"The folder {folder} holds no output_events.xml or output_plans.xml. Name the file."
        )
    if len(runs) > 1:
        names = ", ".join(file.name for file in runs.values())
        raise InputError(f"The folder {folder} holds several runs: {names}. Name the file of one.")
    return runs.popitem()[1]
