"""An old compiler or CMake gets one message that says what to install, before anything is installed."""

import os
import shutil

import pytest

from lab.home import CHECKOUT


def write_program(home, name, script):
    home.write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


@pytest.mark.parametrize(
    ("gcc_version", "cmake_version", "expected"),
    [
        ("12", "4.4.0", "GCC 16 or newer, and c++ is 12. Install g++-16"),
        ("9.5.0", "4.4.0", "GCC 16 or newer, and c++ is 9.5.0. Install g++-16"),
        ("", "4.4.0", "GCC 16 or newer, and c++ is not installed. Install g++-16"),
        ("16", "3.25.1", "CMake 4.4 or newer, and cmake is 3.25.1. Install it from"),
    ],
)
def test_the_installer_refuses_an_old_toolchain(home, gcc_version, cmake_version, expected):
    write_program(home, "c++", f"echo {gcc_version}")
    write_program(home, "cmake", f"echo cmake version {cmake_version}")
    for name in ("apt-get", "dpkg-query", "sudo"):
        write_program(home, name, f"touch {home.home}/package-manager-ran")

    environment = {"PATH": f"{home.home}/bin:/usr/bin:/bin", "CXX": "c++"}
    result = home.run(CHECKOUT / "tools/install.sh", env=environment)

    assert (result.status, result.stdout) == (1, "")
    [message] = result.stderr.splitlines()
    assert expected in message
    assert not (home.home / "package-manager-ran").exists()


def test_cmake_refuses_an_old_standard_library(home):
    header = home.write("include/version", "#define _GLIBCXX_RELEASE 12\n")
    options = ("-S", CHECKOUT, "-B", "build", "-G", "Ninja", f"-DCMAKE_CXX_FLAGS=-I{header.parent}")

    result = home.run(shutil.which("cmake"), *options, env={"PATH": os.environ["PATH"]})

    assert result.status == 1
    assert result.stderr.count("CMake Error") == 1
    assert "Install g++-16" in " ".join(result.stderr.split())
