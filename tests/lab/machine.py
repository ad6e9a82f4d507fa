"""Another machine inside the sandbox, which the lab reaches through a real sshd on loopback."""

import os
import signal
from contextlib import suppress
from itertools import count
from pathlib import Path
from unittest import SkipTest

from lab.home import BIN, Home
from lab.process import Record
from lab.sandboxed import HOME, PROJECT, Lab
from lab.waiting import until

SSHD = "/usr/sbin/sshd"
_ports = count(2200)

# ssh takes its folder from the user database, not from $HOME. The sandbox's /root is its own.
CLIENT = """
mount -n -t tmpfs tmpfs /etc/ssh
mkdir -m 700 /root/.ssh
ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
"""

# Not root, since sshd would then change to users that the sandbox cannot have.
NAMESPACES = (
    *("unshare", "--map-user=1000", "--map-group=1000", "--keep-caps"),
    *("--pid", "--fork", "--kill-child", "--mount-proc"),
)
BOOT = f"""
mount -n --bind "$0/passwd" /etc/passwd
mount -n -t tmpfs tmpfs /tmp
mount -n --bind "$0" {HOME}
echo up
cat
exit
"""

SERVER = f"""
ListenAddress 127.0.0.1
HostKey {HOME}/host_key
PidFile none
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
KexAlgorithms curve25519-sha256
"""


class Machine(Lab):
    """It has its own home, user and processes, and shares the lab's network and model.

    Our programs are in its ~/.local/bin, which is not on the PATH that sshd gives.
    """

    def __init__(self, lab: Lab, name: str, shell: str = "/bin/bash") -> None:
        if not Path(SSHD).exists():
            raise SkipTest("there is no sshd: run tests/lab/install-sshd")
        folder = Path("machines", name)
        lab.write(folder / "passwd", f"dev:*:1000:1000::{HOME}:{shell}\n")
        Home.__init__(self, lab.home / folder)
        self.name, self.terminals, self.env = name, [], dict(lab.env)
        self._lab, self._port = lab, next(_ports)
        self._sandbox = lab.spawn(*NAMESPACES, "bash", "-ec", BOOT, folder)
        self._sandbox.next_line()
        self.run("git", "init", "--quiet", "--initial-branch=main", PROJECT).check()
        (self.home / ".local/bin").mkdir(parents=True)
        for program in BIN.iterdir():
            (self.home / ".local/bin" / program.name).symlink_to(f"/run/lab/bin/{program.name}")
        self._exchange_keys()
        self.connect()

    def connect(self) -> None:
        """Starts its sshd."""
        self._sshd = self.spawn(SSHD, "-De", "-f", HOME / "sshd_config", "-p", str(self._port))
        until(lambda: "listening" in self._sshd.stderr.so_far(), what="sshd to listen")

    def disconnect(self) -> None:
        """Kills its sshd, with every connection and what runs in it. Its agents go on."""
        for pid in _family_of(self._sshd.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._sshd.wait()

    def logins(self) -> int:
        """How many connections its present sshd has accepted."""
        return self._sshd.stderr.so_far().count("Accepted publickey")

    def requests(self) -> list[Record]:
        return self._lab.requests()

    def as_its_user(self) -> list[str]:
        return [*self._lab.as_its_user(), *super().as_its_user()]

    def _exchange_keys(self) -> None:
        self._lab.sh(f"set -e; [[ -d /root/.ssh ]] || {{ {CLIENT} }}").check()
        client_key = self._lab.run("cat", "/root/.ssh/id_ed25519.pub").check().stdout
        self.write(".ssh/authorized_keys", client_key)
        self.write("sshd_config", SERVER)
        self.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "host_key").check()
        known = f"[127.0.0.1]:{self._port} {(self.home / 'host_key.pub').read_text()}"
        entry = f"Host {self.name}\nHostName 127.0.0.1\nPort {self._port}\nUser dev\n"
        self._lab.sh("cat >> /root/.ssh/known_hosts", stdin=known).check()
        self._lab.sh("umask 077; cat >> /root/.ssh/config", stdin=entry).check()


def _family_of(pid: int) -> list[int]:
    children: list[str] = []
    with suppress(FileNotFoundError, ProcessLookupError):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(member for child in children for member in _family_of(int(child)))]
