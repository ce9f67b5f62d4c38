"""Set up everything in .venv beside this file, then run the program, its tests or its checks.

python start.py demo              or any other vocalclust command
python start.py test [PYTEST ARGUMENTS]
python start.py check             lint, types and the direction of imports
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TESTED_TORCH = "torch==2.13.0"
QT_PACKAGES = [
    *("libgl1", "libegl1", "libopengl0", "libgl1-mesa-dri", "libglib2.0-0", "libdbus-1-3", "libfontconfig1"),
    *("fonts-dejavu-core", "libgssapi-krb5-2", "libxkbcommon-x11-0", "libxcb-cursor0", "libxcb-icccm4"),
    *("libxcb-keysyms1", "libxcb-shape0", "libportaudio2"),
]


def call(*command, cwd=None):
    if code := subprocess.call([str(part) for part in command], cwd=cwd):
        sys.exit(code)


def install_system_packages(packages):
    """Debian and Ubuntu leave out libraries that Qt needs; other systems have them."""
    if not shutil.which("apt-get"):
        return
    plan = subprocess.run(
        ["apt-get", "install", "--simulate", "--no-upgrade", "--no-install-recommends", *packages],
        capture_output=True,
        text=True,
    )
    if plan.returncode or "\nInst " in plan.stdout:
        print("Installing system packages:", *packages, file=sys.stderr, flush=True)
        apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        call(*apt, "update")
        call(*apt, "install", "--yes", "--no-upgrade", "--no-install-recommends", *packages)


def install(extras):
    """Install once, and again whenever the dependencies or the manifest change."""
    declared = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "napari.yaml"))
    stamp, digest = VENV / f"installed-{extras}", hashlib.sha256(declared).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Installing into {VENV}. This takes a few minutes, once.", file=sys.stderr, flush=True)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    call(PYTHON, "-m", "pip", "install", "--quiet", TESTED_TORCH, "--editable", f"{ROOT}[{extras}]")
    stamp.write_text(digest)


def main(command="--help", *arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("napari-vocalclust needs Python 3.11 or newer.")
    if command == "check":
        install("test,lint")
        for tool, *options in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]):
            call(PYTHON.with_name(tool), *options, cwd=ROOT)
    elif command == "test":
        no_screen = sys.platform == "linux" and not os.environ.get("DISPLAY")
        install_system_packages(QT_PACKAGES + ["xvfb", "xauth"] * no_screen)
        install("test,lint")
        screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1440x900x24"] * no_screen
        call(*screen, PYTHON, "-m", "pytest", *arguments, cwd=ROOT)
    else:
        if command in ("demo", "open"):
            install_system_packages(QT_PACKAGES)
        install("qt")
        call(PYTHON, "-m", "napari_vocalclust", command, *arguments)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
