"""What a run cannot do, on any engine."""

import os
import signal
import socket
from pathlib import Path

import pytest

from tests.support import processes_of, wait_until

pytestmark = pytest.mark.every_engine

# By their numbers on x86-64 and aarch64, with arguments that would succeed if they were allowed.
CALLS = {
    "keyctl": (250, 219, "0, -2, 1"),
    "unshare of users": (272, 97, "0x10000000"),
    "clone with new users": (56, 220, "0x10000011, 0, 0, 0, 0"),
    "clone3": (435, 435, "$a = pack('Q11', 0x10000000, 0, 0, 0, 17), 88"),
    "userfaultfd": (323, 282, "1"),
    "personality without randomization": (135, 92, "0x40000"),
}


def test_system_calls_that_open_the_kernel_are_refused(project):
    column = ("x86_64", "aarch64").index(os.uname().machine)
    calls = [f"syscall({call[column]}, {call[2]})" for call in CALLS.values()]
    script = "".join(f'print {call} < 0 ? "refused\\n" : "allowed\\n";' for call in calls)
    said = project.repro("record", "perl", "-e", f"{script} print qq(ok\\n) if socket(S, 1, 1, 0)")
    assert said.out.split() == ["refused"] * len(CALLS) + ["ok"]


def test_the_hosts_files_processes_and_ports_are_out_of_reach(project, tmp_path):
    (tmp_path / "private").write_text("text")
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"""
            cat {tmp_path}/private /proc/1/root{tmp_path}/private /proc/keys /proc/timer_list
            bash -c 'echo >/dev/tcp/127.0.0.1/{server.getsockname()[1]}' && echo connected
            cat /proc/[0-9]*/cmdline | grep -ac 'py[t]hon'
            for file in /proc/sys/kernel/core_pattern /proc/sysrq-trigger /proc/irq/default*; do
                [ -w $file ] && echo $file
            done
            grep NoNewPrivs /proc/self/status
        """
        said = project.run_shell(f"exec 2>/dev/null; {script}").out
    assert said.split() == ["0", "NoNewPrivs:", "1"]


def test_a_run_cannot_change_the_hosts_devices(project):
    def changed():
        return [Path("/dev", name).stat().st_ctime_ns for name in ("null", "zero", "full", "tty")]

    before = changed()
    project.run_shell("chmod 666 /dev/null /dev/zero /dev/full /dev/tty; true")  # as they are
    assert changed() == before


def test_a_run_leaves_the_image_as_it_was(project):
    script = "ls /usr/lib/apt /etc/debian_version && rm -r /usr/lib/apt /etc/debian_version"
    first, second = (project.run_shell(f"{script} && mkdir /usr/lib/apt").out for _ in range(2))
    assert first == second


def test_a_run_may_leave_folders_that_are_closed_or_deep(project):
    deep = "perl -e 'chdir q(/opt); mkdir(d) && chdir(d) for 1..1500'"
    with project.start("record", "sh", "-c", f"{deep}; mkdir -p /opt/a/b; chmod 0 /opt/a") as run:
        assert run.wait() == 0
    home = Path(os.environ["REPRO_HOME"])
    assert not list(home.glob(f"containers/.partial-{run.pid}@*"))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=lambda stop: stop.name)
def test_nothing_runs_on_after_repro_is_stopped(project, stop):
    nap = f"sleep 300.{os.getpid()}{stop:d}"
    script = f"trap '' TERM HUP INT; setsid {nap} & {nap}"
    with project.start("record", "sh", "-c", script) as process:
        wait_until(lambda: len(processes_of(nap)) == 2, "the run")
        process.send_signal(stop)
        process.wait()
    wait_until(lambda: not processes_of(nap), "the run to end")
