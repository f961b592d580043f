import json
import os
import tomllib

import pytest

from tests.support import FULL, ICARUS, UNRECORDED


@pytest.mark.every_engine
def test_the_sandbox_is_sealed_and_the_same_everywhere(project, tmp_path):
    proxies = {"proxies": {"default": {"httpProxy": "http://user:hunter22@127.0.0.1:9"}}}
    (tmp_path / "config.json").write_text(json.dumps(proxies))
    script = """
        hostname; id -u; pwd; umask; ulimit -n; ulimit -c; date +%Z; cat
        grep -c : /proc/net/dev; grep CapEff /proc/self/status; getent hosts localhost >/dev/null
        touch ~/x /tmp/x; ls -a; env | grep -ci 'proxy\\|hunter'; printenv HOME PYTHONHASHSEED
    """
    done = project.repro(
        "record", "sh", "-c", script, stdin=b"typed", TZ="Asia/Tokyo", DOCKER_CONFIG=str(tmp_path)
    )
    assert done.out.split() == [
        *("repro", "0", "/src", "0022", "4096", "0", "UTC"),
        *("1", "CapEff:", "0000000000000000"),
        *(".", "..", "repro.toml", "0", "/root", "0"),
    ]


@pytest.mark.every_engine
def test_a_timeout_keeps_the_last_lines_and_counts_whatever_the_exit_status(project):
    project.write("t.v", 'module t; initial begin $write("so far"); forever #1; end endmodule')
    record = project.record_shell("iverilog t.v && exec vvp -n a.out", "--timeout", 2, status=124)
    shown = project.show(record)
    assert (shown["verdict"], shown["exit_status"]) == ("timeout", 0)
    assert (record / "run.log").read_text().startswith("so far")


@pytest.mark.every_engine
def test_a_job_that_ignores_the_request_to_stop_is_killed(project):
    project.record_shell("trap '' TERM; sleep 300", "--timeout", 0.5, status=124)


def test_the_last_lines_before_a_crash_are_in_the_log(project):
    project.write("t.c", 'int puts(const char*); int main() { puts("cycle 7"); *(int*)0 = 1; }')
    record = project.record_shell("gcc t.c && ./a.out", "--image", FULL)
    assert (record / "run.log").read_text().startswith("cycle 7\n")
    project.assert_reproduces(record)


def test_a_bench_under_the_address_sanitizer_starts(project):
    project.write("t.c", 'int puts(const char*); int main() { puts("PASS"); }')
    assert (
        project.run_shell("gcc -fsanitize=address t.c && ./a.out", "--image", FULL).out == "PASS\n"
    )


@pytest.mark.every_engine
def test_stop_does_not_wait_for_input(project):
    project.write("t.v", "module t; initial $stop; endmodule")
    project.record_shell("iverilog t.v && vvp a.out")


@pytest.mark.every_engine
def test_a_line_that_is_still_in_a_pipe_counts_and_a_daemon_does_not_hang(project):
    record = project.record_shell("sleep 300 & (sleep 0.3; echo FAIL late) &")
    assert project.show(record)["signature"] == "FAIL late"


@pytest.mark.every_engine
def test_the_jobs_that_were_killed_are_named(project):
    record = project.record_shell("tail -f /dev/null & sleep 300 & sleep 300 & exit 1")
    ending = tomllib.loads((record / "record.toml").read_text())["outcome"]["ending"]
    assert ending["killed_jobs"] == ["sleep", "tail"]


def test_a_daemon_does_not_fail_the_build_step(project):
    assert project.run_shell("echo PASS", "--build", "sleep 300 &").out == "PASS\n"


@pytest.mark.every_engine
def test_a_script_may_kill_its_process_group(project):
    project.record_shell("trap '' TERM; kill 0; sleep 300", "--timeout", 0.5, status=124)


def test_running_out_of_memory_is_its_own_verdict_even_with_status_0(project):
    record = project.record_shell("head -c 500M /dev/zero | tail; true", "--memory", "30MB")
    assert project.show(record)["verdict"] == "out-of-memory"
    project.assert_reproduces(record)


@pytest.mark.every_engine
def test_a_mount_and_the_network_must_be_granted_again(project, tmp_path):
    tools = project.beside("tools")
    tools.script("sim", "touch /opt/tools/x; echo FAIL $(grep -c : /proc/net/dev)")
    grants = ["--network", "--mount", f"{tools.path}:/opt/tools"]
    record = project.record(*grants, "/opt/tools/sim")
    assert project.show(record)["signature"] != "FAIL 1"
    assert not (tools / "x").exists()
    project.assert_refused("replay", record, saying="--network --mount /opt/tools")
    project.assert_reproduces(record, *grants)


@pytest.fixture
def odd_image(project, engine):
    """An image of nothing but a shell, with an entry point, a user and a volume."""
    dockerfile = f"""
        FROM {ICARUS} AS parts
        RUN mkdir -p /out/bin && cp /bin/dash /out/bin/sh \\
         && cp --parents $(ldd /bin/dash | grep -o '/[^ ]*') /out
        FROM scratch
        COPY --from=parts /out /
        USER 1000
        VOLUME /data
        ENTRYPOINT ["/bin/sh", "-c", "exit 0"]
    """
    file = project.beside("image").write("Dockerfile", dockerfile)
    name = project.repro("image", "build", "--json", file).json["name"]
    yield name
    engine.api.remove_image(name)


def test_an_image_with_only_a_shell_works(project, odd_image):
    build = "echo built >/data/sim"
    script = "read -r x </data/sim; echo $x >out.log; echo FAIL $x"
    record = project.record_shell(script, "--image", odd_image, "--build", build)
    assert (record / "artifacts/out.log").read_text() == "built\n"
    assert "FAIL built" in project.assert_reproduces(record).out


class TestBuildStep:
    # What it prints tells one build from another, and what it writes does not.
    BUILD = f"echo 7 >built; echo {UNRECORDED}"

    def built(self, project, *options, **env):
        options = ("--build", f"{self.BUILD} # {project.path.parent.name}", *options)
        return project.run_shell("cat built; touch mark; ls", *options, **env).out

    def test_it_is_reused_after_two_equal_builds_until_an_input_changes(self, project):
        project.write("a.v", "1")
        first, second, third = (self.built(project) for _ in range(3))
        assert first != second == third
        with_a_variable = self.built(project, "--env", "A=1")
        before = (project / "a.v").stat()
        project.write("a.v", "2")
        os.utime(project / "a.v", ns=(before.st_atime_ns, before.st_mtime_ns))
        assert len({third, with_a_variable, self.built(project)}) == 3

    def test_a_build_that_had_a_secret_is_not_cached(self, project):
        options, secret = ("--secret", "LICENCE"), {"LICENCE": "27000@server"}
        assert len({self.built(project, *options, **secret) for _ in range(3)}) == 3

    def test_a_second_replay_reuses_it_and_a_fresh_one_does_not(self, project):
        record = project.record_shell(
            "ls mark; touch mark; echo FAIL $(cat built)", "--build", self.BUILD, "--ignore", "mark"
        )
        first, second, fresh = (
            project.assert_reproduces(record, "--verbose", *options).err
            for options in ((), (), ("--fresh",))
        )
        assert first == second != fresh  # and so `mark` was not there
        assert not (record / "artifacts/built").exists()

    def test_a_build_that_fails_is_an_error_and_the_command_does_not_run(self, project):
        record = project.record_shell("echo ran", "--build", "echo no >b.log; exit 1", status=125)
        assert "ran" not in (record / "run.log").read_text()
        assert (record / "artifacts/b.log").exists()
        project.assert_reproduces(record)
