"""Installs the last commit in each way that a user may, and uses it from outside the checkout.

    python scripts/check_installs.py [wheel] [sdist] [git] [no-compiler]
    python scripts/check_installs.py this

Each install gets a fresh venv in a temporary folder. `this` installs nothing, and checks the regard
of the Python that runs it, as cibuildwheel needs.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import venv
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
WAYS = ("wheel", "sdist", "git", "no-compiler")
KERNELS = "regard/libregard_kernels.so"
MODELS = ("-m", "gru(dim=32):bahdanau", "-m", "transformer(layers=1, dim=32):rope")
BRIEFLY = ("--steps", "4", "--split", "500,8,8", "--beam", "1")
SLOWER = "will run on slower PyTorch code"
# No PYTHONPATH and no other build of the kernels may stand in for what is installed.
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "REGARD_"))}


def expect(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"  ok: {claim}", flush=True)


def run(*words: object, folder: Path = ROOT, **variables: str) -> Any:
    command = list(map(str, words))
    done = subprocess.run(
        command, cwd=folder, env=ENVIRONMENT | variables, capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}FAILED: {' '.join(command)}")
    return done


def new_venv(folder: Path, clone: Path, *requirements: object) -> Path:
    venv.create(folder, with_pip=True, symlinks=True)
    install(folder / "bin" / "python", clone, *requirements)
    return folder / "bin" / "python"


def install(python: Path, clone: Path, *requirements: object, **variables: str) -> None:
    flags = "--no-compile", "--constraint", clone / "constraints.txt"
    run(python, "-m", "pip", "install", *flags, *requirements, folder=python.parent, **variables)


def build(clone: Path, work: Path, with_wheel: bool) -> dict[str, Path]:
    """The wheel is built from the sdist, and each is held to the files of the commit."""
    print("Building", flush=True)
    python, dist = new_venv(work / "builder", clone, "build"), work / "dist"
    run(python, "-m", "build", *([] if with_wheel else ["--sdist"]), "--outdir", dist, folder=clone)
    tracked = set(run("git", "ls-files", folder=clone).stdout.splitlines())
    (sdist,) = dist.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()}
    expect(packed == tracked | {"PKG-INFO"}, f"{sdist.name} holds the commit's files and no other")
    if not with_wheel:
        return {"sdist": sdist}
    (wheel,) = dist.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    wanted = {name.removeprefix("src/") for name in tracked if name.startswith("src/")} | {KERNELS}
    package = {name for name in packed if ".dist-info/" not in name}
    expect(package == wanted, f"{wheel.name} holds the package and the kernels, and no other file")
    expect(any(name.endswith("licenses/LICENSE") for name in packed), "it holds the licence")
    expect(re.search(r"-py3-none-(?!any)", wheel.name), "it is for one platform and any Python")
    return {"sdist": sdist, "wheel": wheel}


def use(python: Path, source: Path, folder: Path, native: bool, **variables: str) -> None:
    """What a new user does first, in an empty folder. `source` is what was installed."""
    folder.mkdir()
    variables |= {"REGARD_CACHE": str(folder / "cache"), "CUDA_VISIBLE_DEVICES": ""}

    def regard(*arguments: object) -> Any:
        return run(python.with_name("regard"), *arguments, folder=folder, **variables)

    found = run(python, "-c", "import regard; print(regard.__file__)", folder=folder)
    package = Path(found.stdout.strip()).parent
    expect(package.is_relative_to(python.parents[1]), "regard is imported from the venv")
    expect((package / "py.typed").exists(), "py.typed is there")
    version = tomllib.loads((source / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    expect(regard("--version").stdout == f"regard {version}\n", f"the version is {version}")
    tab = {"_REGARD_COMPLETE": "complete_bash", "COMP_WORDS": "regard show kimi", "COMP_CWORD": "2"}
    offered = run(python.with_name("regard"), folder=folder, **variables, **tab).stdout
    expect(offered == "kimi-delta\n", "a tab completes a mechanism")

    said = regard("compare", *MODELS, *BRIEFLY, "--out", "compared").stderr
    runs = json.loads((folder / "compared" / "results.json").read_text("utf-8"))["runs"]
    backends = [result["backends"] for result in runs]
    if native:
        expect(backends == [["native"]] * 2 and SLOWER not in said, "compare ran on the kernels")
        kernels = json.loads(regard("doctor", "--json").stdout)["kernels"]
        expect(not any(kernel["fix"] for kernel in kernels), "doctor finds no kernel at fault")
    else:
        expect(all(used and "native" not in used for used in backends), "compare ran without them")
        expect(said.count(SLOWER) == 1, "it said once what is slower")
    report = (folder / "compared" / "report.html").read_text("utf-8")
    expect("<svg" in report and "customElements" in report, "report.html has charts and scripts")

    trained = next((folder / "compared").rglob("tokenizer.json")).parent
    regard("inspect", trained, "The cat sleeps.", "--out", "page.html")
    page = (folder / "page.html").read_text("utf-8")
    parts = "<style", '<script type="module"', 'id="panels"', "sleeps"
    expect(all(part in page for part in parts), "inspect wrote a page with the viewer's files")


def check(ways: list[str], work: Path) -> None:
    run("git", "clone", "--quiet", ROOT, clone := work / "clone")
    built = build(clone, work, "wheel" in ways) if set(ways) - {"git"} else {}
    sources = built | {"git": f"git+{clone.as_uri()}", "no-compiler": built.get("sdist")}
    for way in ways:
        print(f"Installing: {way}", flush=True)
        # PyTorch goes in first and alone, so that no other package chooses its build.
        python = new_venv(work / way, clone, "torch")
        # CMake looks beyond PATH for a compiler, but not beyond CXX.
        bare = {"PATH": str(python.parent), "CXX": "absent"} if way == "no-compiler" else {}
        install(python, clone, sources[way], **bare)
        use(python, clone, work / f"{way}-user", native=not bare, **bare)
        shutil.rmtree(work / way)


def main(ways: list[str]) -> None:
    if ways != ["this"] and not set(ways) <= set(WAYS):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as work:
        if ways == ["this"]:
            use(Path(sys.executable), ROOT, Path(work, "user"), native=True)
        else:
            check(ways or list(WAYS), Path(work))
    print("Every install works.")


if __name__ == "__main__":
    main(sys.argv[1:])
