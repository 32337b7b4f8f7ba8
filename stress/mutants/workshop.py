"""A copy of the tree, with a build per sanitizer. Only files that differ are ever written."""

import fcntl
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mutant import Check, Mutant, MutantError

CHECK_SECONDS = 240

# As in rmh_add_test(): UCX stays on loopback, and leaves signals and munmap alone.
ENVIRONMENT = {"UCX_NET_DEVICES": "lo", "UCX_MEM_EVENTS": "n", "UCX_HANDLE_ERRORS": "none",
               "UCX_WARN_UNUSED_ENV_VARS": "n"}


@dataclass(frozen=True)
class Outcome:
    passed: bool
    output: str


def execute(command: list[str], seconds: int | None = None) -> Outcome:
    try:
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                text=True, errors="replace", timeout=seconds,
                                env=os.environ | ENVIRONMENT)
    except subprocess.TimeoutExpired as error:
        raise MutantError(f"{shlex.join(command)} gave no verdict in {seconds} s") from error
    return Outcome(result.returncode == 0, result.stdout)


def require(command: list[str]) -> None:
    outcome = execute(command)
    if not outcome.passed:
        raise MutantError(f"{shlex.join(command)} failed:\n{outcome.output}")


def source_files(root: Path, directory: Path, skip: Path) -> Iterator[Path]:
    """The paths from `root` of all files, except hidden ones and those of builds."""
    for path in directory.iterdir():
        if path.name.startswith((".", "__pycache__")) or path in (skip, root / "build"):
            continue
        if path.is_file():
            yield path.relative_to(root)
        elif path.is_dir() and not (path / "CMakeCache.txt").exists():
            yield from source_files(root, path, skip)


class Workshop:
    def __init__(self, root: Path, directory: Path) -> None:
        self.directory = directory
        self.source = directory / "source"
        self.configured: set[Path] = set()
        self.lock = directory / "mutants.lock"
        self.take_directory()
        self.copy(root)

    def take_directory(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        if not self.lock.exists() and any(self.directory.iterdir()):
            raise MutantError(f"{self.directory} holds other files; name an empty directory")
        try:
            fcntl.flock(os.open(self.lock, os.O_CREAT | os.O_RDWR, 0o666),
                        fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise MutantError(f"another run is using {self.directory}") from error

    def copy(self, root: Path) -> None:
        """Also undoes whatever an interrupted run left behind."""
        self.source.mkdir(exist_ok=True)
        wanted = set(source_files(root, root, self.directory))
        for name in set(source_files(self.source, self.source, self.directory)) - wanted:
            (self.source / name).unlink()
        for name in wanted:
            copy = self.source / name
            if not copy.exists() or copy.read_bytes() != (root / name).read_bytes():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(root / name, copy)

    def configure(self, sanitize: str) -> Path:
        build = self.directory / (sanitize or "plain")
        if build not in self.configured:
            compiler = ["-DCMAKE_C_COMPILER=clang"] if sanitize == "thread" else []
            require(["cmake", "-S", str(self.source), "-B", str(build), "-G", "Ninja", *compiler,
                     "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_FLAGS_RELEASE=-O1 -g1",
                     f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY={build / 'bin'}",
                     f"-DRMH_SANITIZE={sanitize}"])
            self.configured.add(build)
        return build

    def run(self, check: Check) -> Outcome:
        """Builds only the check's program, and runs it."""
        target, *arguments = shlex.split(check.command)
        build = self.configure(check.sanitize)
        require(["cmake", "--build", str(build), "--target", target])
        return execute([str(build / "bin" / target), *arguments], CHECK_SECONDS)

    @contextmanager
    def mutated(self, mutant: Mutant) -> Iterator[None]:
        texts = mutant.apply(self.source)
        originals = {path: path.read_text() for path in texts}
        try:
            for path, text in texts.items():
                path.write_text(text)
            yield
        except MutantError as error:
            raise MutantError(f"with {mutant.name}, {error}") from error
        finally:
            for path, text in originals.items():
                path.write_text(text)
