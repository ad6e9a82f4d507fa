"""What is installed is small, and needs no library of the machine that built it."""

import re
import subprocess
from pathlib import Path

import pytest

from lab.home import BIN

pytestmark = pytest.mark.optimised
BUILD = BIN.parent
MAXIMUM_SIZE = 15_000_000
# Every Debian installation has these, since apt needs them.
SYSTEM_PACKAGES = {"libc6", "libgcc-s1", "libstdc++6"}
SYSTEM_LIBRARY = re.compile(r"lib(c|dl|gcc_s|m|pthread|stdc\+\+)\.so")


def get_output(*argv):
    return subprocess.check_output(argv, text=True)


def build_package(generator, pattern, output_directory):
    get_output("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", output_directory)
    [package] = output_directory.glob(pattern)
    return package


def install_with_cmake(root):
    get_output("cmake", "--install", BUILD, "--prefix", root / "usr")


def install_tarball(root):
    (root / "usr").mkdir()
    tarball = build_package("TGZ", "*.tar.gz", root)
    get_output("tar", "-xf", tarball, "-C", root / "usr", "--strip-components=1")


def install_deb(root):
    get_output("dpkg-deb", "--extract", build_package("DEB", "*.deb", root), root)


@pytest.mark.parametrize("install", [install_with_cmake, install_tarball, install_deb])
def test_an_installation_is_small_and_self_contained(home, install):
    install(home.home)
    prefix = home.home / "usr"
    assert sum(path.lstat().st_size for path in prefix.rglob("*")) < MAXIMUM_SIZE
    assert [path for path in prefix.rglob("*") if not path.resolve().is_relative_to(prefix)] == []
    assert [path for path in prefix.rglob("*") if not path.exists()] == []

    # Without its cache, the loader finds the system's runtime libraries and not the compiler's.
    program = prefix / "bin/monitor-ls"
    [loader] = re.findall(r"interpreter: (.*)]", get_output("readelf", "--program-headers", program))
    listing = home.run(loader, "--inhibit-cache", "--list", prefix / "bin/agent-monitor").check()
    assert listing.stderr == ""
    libraries = dict(re.findall(r"(lib\S+) => (\S+)", listing.stdout))
    assert "libc.so.6" in libraries
    for name, path in libraries.items():
        assert SYSTEM_LIBRARY.match(name) or Path(path).resolve().is_relative_to(prefix)
    assert "GLIBCXX" not in get_output("readelf", "--version-info", program)


def test_the_deb_states_its_size_and_depends_only_on_the_base_system(home):
    package = build_package("DEB", "*.deb", home.home)
    assert 1e6 < int(get_output("dpkg-deb", "--field", package, "Installed-Size")) * 1024 < MAXIMUM_SIZE
    dependencies = get_output("dpkg-deb", "--field", package, "Depends")
    names = {dependency.split()[0] for dependency in dependencies.split(",")}
    assert "libc6" in names
    assert names <= SYSTEM_PACKAGES
