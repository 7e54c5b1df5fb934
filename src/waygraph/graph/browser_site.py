"""Browser's own files with our guide among them, for the local server to serve."""

import hashlib
import zipfile
from pathlib import Path

from waygraph.graph.browser import GUIDE, guide
from waygraph.graph.jars import fetch_jars, pinned_jars
from waygraph.graph.server import cache_folder
from waygraph.model.files import whole_file


def web_folder() -> Path:
    """A folder with a `neo4j-browser.zip`, which Neo4j prefers to the Browser on its class path."""
    jar, page = next(jar for jar in pinned_jars() if "/neo4j-browser/" in jar.path), guide()
    folder = cache_folder() / "browser" / hashlib.sha256((jar.sha256 + page).encode()).hexdigest()[:16]
    if not (site := folder / "neo4j-browser.zip").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with (
            zipfile.ZipFile(fetch_jars([jar], cache_folder() / "jars")[0]) as original,
            whole_file(site) as part,
            zipfile.ZipFile(part, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for name in original.namelist():
                if name.startswith("browser/"):  # Neo4j serves the zip's first folder
                    archive.writestr(name, original.read(name))
            archive.writestr(f"browser/{GUIDE}", page)
    return folder
