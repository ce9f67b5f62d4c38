"""Set up everything in .venv beside this file, then run the program, its tests or its checks.

python start.py demo              or any other vocalclust command
python start.py test [PYTEST ARGUMENTS]
python start.py test-pyside [...] the same, with PySide6 in place of PyQt6
python start.py check             lint, types and the direction of imports
"""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
VERSION = (ROOT / ".python-version").read_text().strip()
"""The latest Python for which hdbscan, h5py and scikit-image have wheels."""
IS_VERSION = f"import sys; sys.exit(not sys.version.startswith('{VERSION}.'))"
IS_VENV = "import sys; sys.exit(sys.prefix == sys.base_prefix)"
PYSIDE, PYSIDE_FOLDER = "PySide6_Essentials>=6.12.1", VENV / "pyside6"
VENV_PACKAGE = f"python{VERSION}-venv"
QT_PACKAGES = [
    *("libgl1", "libegl1", "libopengl0", "libgl1-mesa-dri", "libglib2.0-0", "libdbus-1-3", "libfontconfig1"),
    *("fonts-dejavu-core", "libgssapi-krb5-2", "libxkbcommon-x11-0", "libxcb-cursor0", "libxcb-icccm4"),
    *("libxcb-keysyms1", "libxcb-shape0", "libportaudio2"),
]


def call(*command, cwd=None):
    if code := subprocess.call([str(part) for part in command], cwd=cwd):
        sys.exit(code)


def works(*command):
    try:
        return subprocess.run([str(part) for part in command], capture_output=True, cwd=ROOT).returncode == 0
    except OSError:
        return False


def hand_over(*command):
    """The program gets Ctrl+C and SIGTERM itself. `call` would kill it a moment after Ctrl+C, perhaps as it saves."""
    if os.name == "nt":
        signal.signal(signal.SIGINT, lambda number, frame: None)
        call(*command)
    else:
        os.execv(command[0], command)


def install_system_packages(packages):
    """Debian and Ubuntu leave out pip's installer and libraries that Qt needs; other systems have them."""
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
        try:
            subprocess.check_call([*apt, "update"])
            subprocess.check_call([*apt, "install", "--yes", "--no-upgrade", "--no-install-recommends", *packages])
        except (OSError, subprocess.CalledProcessError):
            sys.exit(f"Ask an administrator to run this, and then start again: apt-get install {' '.join(packages)}")


def find_python():
    """The command for that version, whichever one runs this file."""
    for command in ([sys.executable], [f"python{VERSION}"], ["py", f"-{VERSION}"]):
        if works(*command, "-c", IS_VERSION):
            return command
    sys.exit(f"napari-vocalclust needs Python {VERSION}. Install it from python.org beside any other, and start again.")


def make_venv():
    """Make whichever part is missing, so that an attempt that failed or was stopped does no harm."""
    usable = works(PYTHON, "-c", IS_VERSION) and works(PYTHON, "-c", IS_VENV)
    if not usable and subprocess.call([*find_python(), "-m", "venv", "--clear", "--without-pip", VENV], cwd=ROOT):
        sys.exit(f"Could not make {VENV}. Move this folder to a local disk that you can write to.")
    if not works(PYTHON, "-m", "pip", "--version"):
        if not works(PYTHON, "-c", "import ensurepip"):
            install_system_packages([VENV_PACKAGE])
        if not (works(PYTHON, "-m", "ensurepip") and works(PYTHON, "-m", "pip", "--version")):
            sys.exit(
                f"Could not put pip into {VENV}. Delete that folder, install Python's module ensurepip "
                f"(the package {VENV_PACKAGE} on Debian and Ubuntu), and start again."
            )


def install(extras):
    """Install once, and again whenever the dependencies, the manifest or Python's version change."""
    declared = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "napari.yaml", ".python-version"))
    stamp, digest = VENV / f"installed-{extras}", hashlib.sha256(declared).hexdigest()
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Installing into {VENV}. This takes a few minutes, once.", file=sys.stderr, flush=True)
    make_venv()
    call(PYTHON, "-m", "pip", "install", "--quiet", "--prefer-binary", "--editable", f"{ROOT}[{extras}]")
    stamp.write_text(digest)


def use_pyside():
    """It has a folder of its own, since napari and pytest-qt would each choose between two installed bindings."""
    if not (PYSIDE_FOLDER / "installed").exists():
        call(PYTHON, "-m", "pip", "install", "--quiet", "--upgrade", "--target", PYSIDE_FOLDER, PYSIDE)
        (PYSIDE_FOLDER / "installed").touch()
    path = os.pathsep.join(filter(None, [str(PYSIDE_FOLDER), os.environ.get("PYTHONPATH")]))
    os.environ.update(PYTHONPATH=path, QT_API="pyside6", PYTEST_QT_API="pyside6")


def main(command="--help", *arguments):
    if command == "check":
        install("test,lint")
        for tool, *options in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]):
            call(PYTHON.with_name(tool), *options, cwd=ROOT)
    elif command in ("test", "test-pyside"):
        no_screen = sys.platform == "linux" and not os.environ.get("DISPLAY")
        install_system_packages(QT_PACKAGES + ["xvfb", "xauth"] * no_screen)
        install("test,lint")
        if command == "test-pyside":
            use_pyside()
        screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1440x900x24"] * no_screen
        call(*screen, PYTHON, "-m", "pytest", *arguments, cwd=ROOT)
    else:
        if command in ("demo", "open"):
            install_system_packages(QT_PACKAGES)
        install("qt")
        hand_over(PYTHON, "-m", "napari_vocalclust", command, *arguments)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
