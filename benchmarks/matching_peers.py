"""Valhalla and fastmm on the jobs that matching.py writes. It runs under any Python that has them and NumPy.

python matching_peers.py valhalla|fastmm JOB.json RESULT.json
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def valhalla(job, folder):
    """For each trace, the way and the heading of each matched edge, and whether its path is in one piece."""
    import valhalla

    config = valhalla.get_config(tile_extract="", tile_dir=folder)
    config["mjolnir"] |= {"concurrency": 1, "admin": "", "timezone": ""}
    config["service_limits"]["trace"] |= {"max_shape": 10**6, "max_distance": 10**7}
    (file := folder / "valhalla.json").write_text(json.dumps(config))
    builder = Path(valhalla.__file__).parent / "bin" / "valhalla_build_tiles"
    subprocess.run([builder, "-c", file, job["map"]], check=True, capture_output=True)
    actor = valhalla.Actor(config)
    wanted = {"action": "include", "attributes": ["edge.way_id", "edge.begin_heading"]}
    requests = [
        json.dumps(
            {"shape": [{"lon": lon, "lat": lat, "time": seconds} for lon, lat, seconds in trace]}
            | {"costing": "auto", "shape_match": "map_snap", "filters": wanted}
        )
        for trace in job["traces"]
    ]
    answers, start = [], time.process_time()
    for request in requests:
        try:
            answers.append(actor.trace_attributes(request))
        except RuntimeError:
            answers.append("{}")
    seconds = time.process_time() - start
    edges = (json.loads(answer).get("edges", []) for answer in answers)
    return seconds, [[(edge["way_id"], edge.get("begin_heading", 0)) for edge in path] for path in edges]


def fastmm(job, folder):
    """For each trace, the number of its pieces. The job's roads and traces are in metres."""
    import fastmm

    network = fastmm.Network()
    for number, (source, target, line) in enumerate(job["roads"]):
        network.add_edge(number, source, target, list(map(tuple, line)))
    network.finalize()
    matcher = fastmm.FastMapMatch(
        network,
        fastmm.TransitionMode.SHORTEST,
        max_distance_between_candidates=job["table"],
        cache_dir=folder,
    )
    traces = [fastmm.Trajectory.from_xy_tuples(list(map(tuple, trace))) for trace in job["traces"]]
    options = {"max_candidates": 8, "candidate_search_radius": 50, "gps_error": 10, "reverse_tolerance": 20}
    start = time.process_time()
    pieces = [len(matcher.match(trace, **options).subtrajectories) for trace in traces]
    return time.process_time() - start, pieces


if __name__ == "__main__":
    peer, job_file, result_file = sys.argv[1:]
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        run = {"valhalla": valhalla, "fastmm": fastmm}[peer]
        cpu, paths = run(json.loads(Path(job_file).read_text()), Path(scratch))
    peak = (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )
    result = {"seconds": cpu, "whole_seconds": time.perf_counter() - began, "peak_mb": peak, "paths": paths}
    Path(result_file).write_text(json.dumps(result))
