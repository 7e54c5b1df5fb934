"""Resolve Neo4j's jars with Maven and rewrite the list of paths and SHA-256 sums that waygraph ships.

Usage: python scripts/pin_neo4j.py NEO4J_VERSION BROWSER_VERSION
"""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PINS = Path(__file__).parents[1] / "src/waygraph/graph/jars.tsv"
REPOSITORY = Path.home() / ".m2/repository"
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>waygraph</groupId><artifactId>pins</artifactId><version>1</version><dependencies>
<dependency><groupId>org.neo4j</groupId><artifactId>neo4j</artifactId><version>{}</version></dependency>
<dependency><groupId>org.neo4j.client</groupId><artifactId>neo4j-browser</artifactId><version>{}</version>
</dependency></dependencies></project>"""


def main(neo4j: str, browser: str) -> None:
    """Write one line a jar, in class-path order: sum, bytes, path in the repository."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pom.xml").write_text(POM.format(neo4j, browser))
        goal = ["dependency:build-classpath", "-Dmdep.includeScope=runtime", "-Dmdep.outputFile=jars"]
        subprocess.run(["mvn", "-q", "-B", "--strict-checksums", *goal], cwd=folder, check=True)
        jars = [Path(jar) for jar in Path(folder, "jars").read_text().split(os.pathsep)]
    with PINS.open("w") as pins:
        for jar in jars:
            digest = hashlib.sha256(jar.read_bytes()).hexdigest()
            pins.write(f"{digest}\t{jar.stat().st_size}\t{jar.relative_to(REPOSITORY).as_posix()}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
