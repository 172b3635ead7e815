"""Precompiles with Clang the headers that the build precompiles with GCC. clang-tidy finds the result by its name."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

for entry in json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text()):
    if entry["file"].endswith("cmake_pch.hxx.cxx"):
        gcc, *flags = shlex.split(entry["command"])
        header = entry["file"].removesuffix(".cxx")
        # clang-tidy also takes the target and the C++ library from GCC's name and place.
        like_gcc = [f"--target={Path(gcc).name.removesuffix('-g++')}", "-ccc-install-dir", str(Path(gcc).parent)]
        output = ["-fpch-instantiate-templates", "-w", "-x", "c++-header", header, "-o", header + ".pch"]
        subprocess.run(
            ["clang", "--driver-mode=g++", "--no-default-config", *like_gcc, *flags[: flags.index("-x")], *output],
            check=True,
        )
