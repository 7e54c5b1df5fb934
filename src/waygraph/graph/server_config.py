"""How the local server is set up: loopback only, silent, and sized to the machine."""

import json
import os
import socket
from contextlib import ExitStack
from pathlib import Path

import psutil

HOST = "127.0.0.1"
_MIB = 1 << 20


def free_ports(wanted: tuple[int, ...]) -> list[int]:
    """Keep each wanted port that is free, so that bookmarks last; replace the others, and 0."""
    ports = []
    with ExitStack() as held:
        for port in wanted:
            try:
                listener = socket.create_server((HOST, port))
            except OSError:
                listener = socket.create_server((HOST, 0))
            ports.append(held.enter_context(listener).getsockname()[1])
    return ports


def machine_memory() -> int:
    """Bytes of memory that this machine, or the container on it, has."""
    cgroup = Path("/sys/fs/cgroup/memory.max")
    limit = cgroup.read_text().strip() if cgroup.exists() else "max"
    total = psutil.virtual_memory().total
    return min(total, int(limit)) if limit.isdigit() else total


def java_options(memory: int) -> list[str]:
    """JVM options for a machine with `memory` bytes: a quarter of it as heap, from 512 MiB to 8 GiB."""
    heap = os.environ.get("WAYGRAPH_HEAP") or f"{min(max(memory // 4 // _MIB, 512), 8192)}m"
    return [
        f"-Xmx{heap}",
        "-XX:+ExitOnOutOfMemoryError",
        "-XX:+UseParallelGC",  # loads and reads want throughput, not short pauses
        *["-XX:+UseTransparentHugePages"] * psutil.LINUX,
        "-XX:+UnlockExperimentalVMOptions",
        "-XX:+TrustFinalNonStaticFields",
        *(
            f"--add-opens=java.base/{package}=ALL-UNNAMED"
            for package in ("java.nio", "java.io", "sun.nio.ch")
        ),
    ]


def neo4j_conf(*, bolt_port: int, http_port: int, memory: int) -> str:
    """The text of `neo4j.conf`. The folder of web files that it names is made if it is not there."""
    from waygraph.graph.browser import GUIDE, login_commands
    from waygraph.graph.browser_site import web_folder

    sockets = f"ws://{HOST}:{bolt_port} ws://localhost:{bolt_port}"
    settings = {
        "server.default_listen_address": HOST,
        "server.default_advertised_address": HOST,
        "server.bolt.listen_address": f":{bolt_port}",
        "server.bolt.advertised_address": f":{bolt_port}",
        "server.http.listen_address": f":{http_port}",
        "server.http.advertised_address": f":{http_port}",
        "server.memory.pagecache.size": f"{max(memory // 5 // _MIB, 128)}m",
        "dbms.security.auth_enabled": "true",
        "dbms.security.allow_csv_import_from_file_urls": "false",
        "dbms.usage_report.enabled": "false",
        "client.allow_telemetry": "false",
        "server.bolt.telemetry.enabled": "false",
        # Without this policy Browser asks outside hosts for scripts and fonts.
        "dbms.security.http_static_content_security_policy_header": (
            "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
            f"connect-src 'self' {sockets}; frame-ancestors 'none'"
        ),
        "internal.dbms.web_dir_path": json.dumps(str(web_folder()))[1:-1],  # Java's escapes are JSON's
        "browser.post_connect_cmd": login_commands(f"http://localhost:{http_port}/browser/{GUIDE}"),
        "browser.remote_content_hostname_whitelist": "localhost",
        # Community has no checkpoint procedure. With the default interval a large load leaves
        # gigabytes of transaction log, which a restart after a kill has to replay.
        "db.checkpoint.interval.time": "10s",
        "db.checkpoint.iops.limit": "-1",
        "db.tx_log.preallocate": "false",
        "db.tx_log.rotation.retention_policy": "keep_none",
    }
    return "".join(f"{name}={value}\n" for name, value in settings.items())
