"""Builds the C library of this checkout with CMake, and links it into the extension.

CMAKE_ARGS adds to CMake's arguments, such as -DRMH_WITH_UCX=OFF.
"""

import os
import re
import shlex
import subprocess
from pathlib import Path

from setuptools import Extension, setup  # type: ignore[import]
from setuptools.command.build_ext import build_ext  # type: ignore[import]

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = ROOT / "alloc/include"

# The library asks for initial-exec TLS, which an import cannot get once other modules have used up
# glibc's reserve. Defining the attribute away leaves the model that always loads.
DYNAMIC_TLS = "-D'tls_model(model)='"


def pkg_config(*arguments: str) -> list[str]:
    return shlex.split(subprocess.run(["pkg-config", *arguments], stdout=subprocess.PIPE,
                                      text=True).stdout)


class BuildWithLibrary(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: Extension) -> None:
        tree = Path(self.build_temp, "library").resolve()
        subprocess.run(["cmake", "-S", ROOT, "-B", tree, "-DRMH_LIBRARY_ONLY=ON",
                        *(f"-DRMH_WITH_{kind}=OFF" for kind in ("VERBS", "FABRIC", "CUDA")),
                        f"-DCMAKE_C_FLAGS={os.environ.get('CFLAGS', '')} {DYNAMIC_TLS}",
                        *shlex.split(os.environ.get("CMAKE_ARGS", ""))], check=True)
        subprocess.run(["cmake", "--build", tree, "--target", "rmaheap_static", "--parallel",
                        str(len(os.sched_getaffinity(0)))], check=True)
        archive = str(tree / "alloc/librmaheap.a")
        extension.extra_objects = [archive]
        extension.depends = [archive, "src/binding.h"]
        # The library loads UCX on demand, through the run path if UCX is under another prefix.
        extension.runtime_library_dirs = [flag[2:] for flag in pkg_config("--libs-only-L", "ucx")]
        extension.extra_link_args = [*pkg_config("--libs", "liburcu-bp"), "-pthread", "-ldl",
                                     "-Wl,-z,nodelete", "-Wl,--exclude-libs,ALL"]
        super().build_extension(extension)


setup(
    version=".".join(re.findall(r"#define RMH_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)",
                                (INCLUDE / "rmaheap.h").read_text())),
    packages=["rmaheap"],
    package_data={"rmaheap": ["py.typed", "*.pyi"]},
    ext_modules=[Extension("rmaheap._core", sorted(map(str, Path("src").glob("*.c"))),
                           include_dirs=[str(INCLUDE)], py_limited_api=True,
                           extra_compile_args=["-fvisibility=hidden"])],
    cmdclass={"build_ext": BuildWithLibrary},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
