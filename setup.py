"""Builds every Cython module. GRAYSORT_SANITIZE=1 adds bounds checks and the sanitizers."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PACKAGES = {
    "gensort": "gensort",
    "sortcore": "sortcore",
    "sortjobs": "sortjobs",
    "validate": "valsort",
}
SANITIZE = os.environ.get("GRAYSORT_SANITIZE") == "1"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if SANITIZE else []
BUILD = "build/sanitized" if SANITIZE else "build"
HEADERS = [header for folder in PACKAGES for header in sorted(Path(folder).rglob("*.h"))]


def extension(source: Path) -> Extension:
    folder, *module = source.with_suffix("").parts
    return Extension(
        ".".join([PACKAGES[folder], *module]),
        [str(source)],
        include_dirs=sorted({str(header.parent) for header in HEADERS}),
        depends=[str(header) for header in HEADERS],
        extra_compile_args=["-O1", "-g1", *SANITIZERS] if SANITIZE else ["-O3", "-g0"],
        extra_link_args=SANITIZERS,
    )


setup(
    ext_modules=cythonize(
        [extension(path) for folder in PACKAGES for path in sorted(Path(folder).rglob("*.pyx"))],
        build_dir=f"{BUILD}/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "initializedcheck": SANITIZE,
            "wraparound": False,
            "cdivision": True,
        },
    ),
    options={"build": {"build_base": BUILD}, "build_ext": {"parallel": os.cpu_count()}},
)
