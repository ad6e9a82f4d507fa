"""Each way of installing gives programs that do the main job, across an upgrade in place."""

import shutil
import subprocess

import pytest

from lab.agents import Claude, Codex
from lab.home import BIN, CHECKOUT
from lab.sandboxed import HOME
from lab.session import Session, outcome

pytestmark = pytest.mark.optimised
BUILD = BIN.parent


def run(*argv):
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)


def pack(generator, folder, pattern):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", folder)
    [package] = folder.glob(pattern)
    return package


def by_cmake(folder):
    return lambda: run("cmake", "--install", BUILD, "--prefix", folder / "usr")


def from_tarball(folder):
    tarball = pack("TGZ", folder, "agent-monitor-*-linux-*.tar.gz")
    (folder / "usr").mkdir()
    return lambda: run("tar", "-xf", tarball, "-C", folder / "usr", "--strip-components=1")


def from_deb(folder):
    package = pack("DEB", folder, "agent-monitor_*.deb")
    return lambda: run("dpkg-deb", "--extract", package, folder)


@pytest.mark.parametrize("driver", [Claude, Codex])
@pytest.mark.parametrize("way", [by_cmake, from_tarball, from_deb])
def test_the_main_job_and_an_upgrade(lab, way, driver):
    (folder := lab.home / "with blanks").mkdir()
    install = way(folder)
    install()
    files = {path.name.removesuffix(".gz") for path in (folder / "usr").rglob("*")}
    for source in BIN, CHECKOUT / "man", CHECKOUT / "completions":
        assert {path.name for path in source.iterdir()} <= files
    lab.sh("umount /run/lab/bin").check()
    lab.env["PATH"] += f":{HOME / folder.name}/usr/bin"

    session = Session.of(driver(lab).set_up().start())
    for name in "during", "after":
        session.agent.request_approval(f"touch {name}")
        session.wait_for_ask()
        if name == "during":
            # CMake would leave a program alone that has not changed.
            shutil.rmtree(folder / "usr/bin")
            install()
        assert outcome(lab.sh("monitor-ls --state waiting | monitor-approve")) == (0, "approved")
        lab.wait_for_file(name)
        session.wait_for(state="idle")
    assert driver is Codex or lab.setup_faults("claude") == []
    follower = lab.spawn("monitor-tail", "-f", "--text", session.name)
    lab.run("monitor-send", session.name, "run the tests").check()
    lab.until(lambda: "run the tests" in follower.stdout.so_far())
