"""Runs the kernels' tests on another build of csrc/: `make neon` and `make sanitize`.

    python scripts/check_kernels.py neon|sanitize [pytest's arguments]

The builds are kept in build/, so a second run compiles only what has changed.
"""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BRIDGE = ROOT / "scripts" / "neon"
LIBRARY = "libregard_kernels.so"
CROSS = "aarch64-linux-gnu-g++"
PACKAGES = {
    "cmake": "cmake",
    "g++": "g++",
    CROSS: "g++-aarch64-linux-gnu",
    "qemu-aarch64": "qemu-user",
}


def neon(arguments: list[str]) -> int:
    """The tests and the reference run here, and each call of a kernel runs under qemu."""
    if platform.machine() != "x86_64":
        sys.exit("This check is for x86-64. On Arm, `make test` runs the NEON kernels themselves.")
    require("cmake", "g++", CROSS, "qemu-aarch64")
    folder = build("neon", CROSS, "-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64")
    log = folder / "calls.log"
    log.unlink(missing_ok=True)
    status = test(
        arguments,
        REGARD_KERNELS=str(bridge(folder, log)),
        QEMU_LD_PREFIX=str(file_of(CROSS, "ld-linux-aarch64.so.1").parents[1]),
        QEMU_CPU=os.environ.get("QEMU_CPU", "neoverse-n1"),  # It has the int8 dot product.
    )
    if status or arguments:
        return status
    events = [line.split() for line in log.read_text().splitlines()]
    found, called = ({name for e, name in events if e == event} for event in ("found", "called"))
    if missed := found - called:
        sys.exit(f"No test called {', '.join(sorted(missed))}. Add one under tests/backends.")
    print(f"The tests called all {len(found)} functions of the NEON library.")
    return 0


def bridge(folder: Path, log: Path) -> Path:
    """Builds both ends of the bridge that neon/messages.h describes, and returns the host's."""
    exports = []
    symbols = output("nm", "--dynamic", "--defined-only", "--portability", folder / LIBRARY)
    for name, kind, offset, size in (s.split() for s in symbols.splitlines() if "regard_" in s):
        if kind != "T":
            exports.append(f"STRUCTURE({name}, 0x{offset}, 0x{size})\n")
        else:
            macro = "CHOOSER" if name == "regard_kernels" else "FUNCTION"
            exports.append(f"{macro}({name}, 0x{offset})\n")
    (folder / "exports.h").write_text("".join(exports))
    guest, host = folder / "guest", folder / "host.so"
    paths = {"GUEST": guest, "LIBRARY": folder / LIBRARY, "LOG": log}
    defined = [f'-D{name}="{path}"' for name, path in paths.items()]
    common = "-std=c++17", "-O1", "-Wall", "-Wextra"
    run(CROSS, *common, "-rdynamic", BRIDGE / "guest.cpp", "-o", guest)
    run(
        "g++", *common, "-shared", "-fPIC", f"-I{folder}", *defined, BRIDGE / "host.cpp", "-o", host
    )
    return host


def sanitize(arguments: list[str]) -> int:
    require("cmake", "g++")
    folder = build("sanitize", "g++", "-DREGARD_SANITIZE=ON")
    needed = output("nm", "--dynamic", "--undefined-only", folder / LIBRARY)
    if "__asan_" not in needed or "__ubsan_" not in needed:
        sys.exit(f"The kernels were built without the sanitizers. Delete {folder} and try again.")
    options = [
        "abort_on_error=1",  # Python then names the test.
        "detect_leaks=0",  # Python and PyTorch keep much until they exit.
        "handle_segv=0",  # The tests with guard pages expect the signal itself.
        "malloc_fill_byte=255",  # Memory that is read before it is written then holds NaN.
        f"max_malloc_fill_size={2**26}",
    ]
    # Python does not link the C++ library, and the sanitizer must find it as it starts.
    first = [str(file_of("g++", name)) for name in ("libasan.so", "libstdc++.so")]
    return test(
        arguments,
        REGARD_KERNELS=str(folder / LIBRARY),
        LD_PRELOAD=" ".join(first),
        ASAN_OPTIONS=":".join(options),
        UBSAN_OPTIONS="abort_on_error=1:print_stacktrace=1",
    )


def test(arguments: list[str], **environment: str) -> int:
    # Capturing only Python's streams lets a dying process's last words through.
    command = [sys.executable, "-m", "pytest", "--kernels", "--capture=sys", *arguments]
    environment = {"OMP_NUM_THREADS": "1"} | dict(os.environ) | environment
    return int(subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode != 0)


def build(name: str, compiler: str, *settings: str) -> Path:
    folder = ROOT / "build" / name
    # By its path: CMake forgets the other settings when the compiler seems to have changed.
    chosen = f"-DCMAKE_CXX_COMPILER={shutil.which(compiler)}"
    run("cmake", "-S", ROOT, "-B", folder, "--log-level=WARNING", chosen, *settings)
    run("cmake", "--build", folder)
    return folder


def require(*programs: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        packages = " ".join(PACKAGES[program] for program in missing)
        sys.exit(f"This check needs {', '.join(missing)}. On Debian: apt-get install {packages}")


def file_of(compiler: str, name: str) -> Path:
    path = Path(output(compiler, f"-print-file-name={name}").strip())
    if not path.is_absolute():
        sys.exit(f"{compiler} has no {name}. On Debian: apt-get install {PACKAGES[compiler]}")
    return path.parent.resolve() / name


def run(*command: str | Path) -> None:
    if subprocess.run(command, check=False).returncode:
        sys.exit(f"{command[0]} failed; its messages are above.")


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


if __name__ == "__main__":
    checks = {"neon": neon, "sanitize": sanitize}
    if len(sys.argv) < 2 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    sys.exit(checks[sys.argv[1]](sys.argv[2:]))
