"""Lists what an app bundles, with each licence: python notices.py APP-FOLDER SITE-PACKAGES"""

import json
import shutil
import sys
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path

HEADING = """\
The packages from which this app was built, whole or in part. See also NOTICES.md.

The texts for Python and its libraries are in the folders beside this file. Those for each Python
package are in its folder and its .dist-info folder, in {site}.

"""


def native_packages(app: Path) -> Iterator[str]:
    """conda-forge's packages do not install their licence texts, so these are copied."""
    for path in sorted(app.glob("python/conda-meta/*.json")):
        record = json.loads(path.read_bytes())
        texts = Path(record["extracted_package_dir"], "info/licenses")
        if texts.is_dir():
            shutil.copytree(texts, app / "licenses" / record["name"])
        yield f"{record['name']} {record['version']}: {record['license']}"


def python_packages(site: Path) -> Iterator[str]:
    for package in sorted(distributions(path=[str(site)]), key=lambda each: each.name.lower()):
        facts = package.metadata.json
        classifiers = [
            each.rpartition(" :: ")[2]
            for each in facts.get("classifier", [])
            if each.startswith("License ::")
        ]
        first_line = str(facts.get("license", "see its folder")).partition("\n")[0]
        licence = facts.get("license_expression") or ", ".join(classifiers) or first_line
        yield f"{package.name} {package.version}: {licence}"


def write_notices(app: Path, site: Path) -> None:
    (app / "licenses").mkdir()
    lines = [*native_packages(app), "", *python_packages(site), ""]
    heading = HEADING.format(site=site.relative_to(app))
    (app / "licenses/README.txt").write_text(heading + "\n".join(lines), "utf-8")


if __name__ == "__main__":
    write_notices(Path(sys.argv[1]), Path(sys.argv[2]))
