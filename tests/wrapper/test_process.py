"""What is done to the command's process id happens to the program, and the other way round."""

from __future__ import annotations

import ctypes
import fcntl
import os
import pty
import resource
import select
import shlex
import signal
import subprocess
import sys
import unittest
from functools import partial
from pathlib import Path

from harness import (
    HEADRACE,
    PATIENCE,
    SUMMARY,
    WORK,
    Process,
    WrapperTest,
    kernel_is_at_least,
    shell,
    state_of,
)

# Prints its process id, and then each real-time signal, of which none are merged.
LISTENER = """
import os, signal
wanted = {signal.SIGRTMIN, signal.SIGRTMIN + 1}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(os.getpid(), flush=True)
while True:
    print(signal.sigwaitinfo(wanted).si_signo - signal.SIGRTMIN, flush=True)
"""


def python(script: str) -> list[str]:
    return [sys.executable, "-S", "-c", script]


class Replacing(WrapperTest):
    """The cases that hold for every command, here for a bare `run`."""

    def listener(self) -> tuple[Process, int]:
        command = self.start(self.wrapped(python(LISTENER)))
        return command, int(self.read_line(command.stdout))

    def await_stop(self, command: Process) -> int:
        stop = partial(os.waitid, os.P_PID, command.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT)
        self.eventually(stop, "the command stops")
        return os.WSTOPSIG(os.waitpid(command.pid, os.WUNTRACED)[1])

    def test_a_signal_arrives_once(self) -> None:
        command, _ = self.listener()
        for send in (os.kill, os.killpg, os.killpg, os.kill):
            send(command.pid, signal.SIGRTMIN)
            os.kill(command.pid, signal.SIGRTMIN + 1)
            self.assertEqual([self.read_line(command.stdout) for _ in range(2)], ["0", "1"])

    def test_stopping_and_continuing_reach_the_program(self) -> None:
        command, program = self.listener()
        for stop in (signal.SIGSTOP, signal.SIGTSTP):
            for stopper, continuer in ((os.kill, os.kill), (os.killpg, os.kill), (os.killpg,) * 2):
                stopper(command.pid, stop)
                self.assertEqual(self.await_stop(command), stop)
                self.eventually(lambda: state_of(program) == "T", "the program stops")
                continuer(command.pid, signal.SIGCONT)
                os.kill(command.pid, signal.SIGRTMIN)
                self.assertEqual(self.read_line(command.stdout), "0")

    def test_the_caller_sees_the_program_stop_and_go_on(self) -> None:
        command = self.start(self.wrapped(shell("echo $$; kill -STOP $$; exit 4")))
        program = int(self.read_line(command.stdout))
        self.assertEqual(self.await_stop(command), signal.SIGSTOP)
        os.kill(program, signal.SIGCONT)
        self.assertEqual(command.wait(PATIENCE), 4)

    def test_killing_ends_the_program(self) -> None:
        command, program = self.listener()
        command.kill()
        self.assertEqual(command.wait(PATIENCE), -signal.SIGKILL)
        self.eventually(lambda: state_of(program) == "Z", "the program ends")

    def test_the_programs_signal_to_its_parent_reaches_the_caller(self) -> None:
        caller = shell('trap "echo got it" USR1; "$@"; exit $?', "sh")
        ended = self.finish(caller + self.wrapped(shell("kill -USR1 $PPID")))
        self.assertEqual((ended.returncode, ended.stdout), (0, "got it\n"))

    def test_the_programs_signal_to_its_group_spares_the_caller(self) -> None:
        caller = python(
            "import os, subprocess, sys\n"
            "sys.exit(subprocess.call(sys.argv[1:], preexec_fn=os.setpgrp))"
        )
        program = shell('trap "echo got it" USR1; kill -USR1 0')
        ended = self.finish(caller + self.wrapped(program))
        self.assertEqual((ended.returncode, ended.stdout), (0, "got it\n"))

    def test_affinity_and_priority_reach_the_program(self) -> None:
        command, program = self.listener()
        one_cpu = {max(os.sched_getaffinity(0))}
        os.sched_setaffinity(command.pid, one_cpu)
        os.setpriority(os.PRIO_PROCESS, command.pid, 19)
        self.eventually(lambda: os.sched_getaffinity(program) == one_cpu, "it moves")
        self.eventually(lambda: os.getpriority(os.PRIO_PROCESS, program) == 19, "it is niced")

    def test_pipes_end_when_the_program_closes_them(self) -> None:
        command = self.start(self.wrapped(shell("exec >&- 2>&-; read line")))
        self.assertEqual(self.read_line(command.stdout), "")
        self.assertEqual(self.read_line(command.stderr), "")
        self.assertIsNone(command.poll())

    def test_a_writer_is_freed_when_the_program_closes_its_input(self) -> None:
        command = self.start(self.wrapped(shell("exec <&-; exec sleep 1000")))
        assert command.stdin is not None
        watch = select.poll()
        watch.register(command.stdin, select.POLLERR)
        self.assertTrue(watch.poll(PATIENCE * 1000))

    def test_a_lock_falls_when_the_program_closes_it(self) -> None:
        with (self.dir / "lock").open("w") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            program = python(f"import os; os.close({held.fileno()}); input()")
            command = self.start(self.wrapped(program), pass_fds=[held.fileno()])
        self.assertEqual(self.finish(["flock", "lock", "true"]).returncode, 0)
        self.assertIsNone(command.poll())

    def test_closed_standard_streams_stay_closed(self) -> None:
        program = shell("for n in 0 1 2; do [ -e /proc/$$/fd/$n ] && exit 1; done; exit 7")
        ended = self.finish(self.wrapped(program), prepare=lambda: os.closerange(0, 3))
        self.assertEqual(ended.returncode, 7)

    def test_a_reader_that_has_left_does_not_change_the_status(self) -> None:
        command = self.start(self.wrapped(shell("read line; exit 7")))
        assert command.stdin is not None and command.stderr is not None
        command.stderr.close()
        command.stdin.close()
        self.assertEqual(command.wait(PATIENCE), 7)

    def test_signal_state_is_inherited(self) -> None:
        def prepare() -> None:
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, signal.SIGTERM})
            signal.signal(signal.SIGHUP, signal.SIG_IGN)

        look = ["grep", "-E", "^(Sig(Blk|Ign|Cgt|Pnd)|ShdPnd)", "/proc/self/status"]
        for each in (prepare, partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN)):
            ended = self.finish(self.wrapped(look), prepare=each)
            self.assertEqual(ended.stdout, self.finish(look, prepare=each).stdout)
            self.assertEqual(ended.returncode, 0)

    def test_the_program_has_no_child_even_if_it_adopts_orphans(self) -> None:
        adopt_orphans = partial(ctypes.CDLL(None).prctl, 36, 1, 0, 0, 0)
        program = python("import os; os.waitpid(-1, os.WNOHANG | 0x40000000)")  # __WALL
        ended = self.finish(self.wrapped(program), prepare=adopt_orphans)
        self.assertIn("ChildProcessError", ended.stderr)

    def test_low_limits_leave_the_status_alone(self) -> None:
        for limit, most in (
            (resource.RLIMIT_FSIZE, 0),
            (resource.RLIMIT_NOFILE, 4),
            (resource.RLIMIT_AS, 40 << 20),
        ):
            with self.subTest(limit=limit), (self.dir / "errors").open("w") as errors:
                prepare = partial(resource.setrlimit, limit, (most, most))
                ended = self.finish(self.wrapped(shell("exit 7")), prepare=prepare, stderr=errors)
                self.assertEqual(ended.returncode, 7)

    def test_a_cuda_program_runs_where_no_file_may_grow(self) -> None:
        prepare = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (0, 0))
        ended = self.finish(self.wrapped(shell('"$0" init; echo $?', WORK[0])), prepare=prepare)
        self.assertEqual(ended.stdout, "0\n")

    def test_sanitizers_work_linked_or_preloaded(self) -> None:
        source = "int main(void) { return 7; }"
        for name, library in (("address", "libasan.so"), ("thread", "libtsan.so")):
            program = self.compile(source, f"-fsanitize={name}")
            if self.finish([program]).returncode != 7:
                self.skipTest(f"the {name} sanitizer does not work here")
            self.assertEqual(self.finish(self.wrapped([program])).returncode, 7)
            path = self.finish([os.environ.get("CC", "cc"), f"-print-file-name={library}"]).stdout
            preloading = ["env", f"LD_PRELOAD={path.strip()}"]
            plain = self.compile(source)
            for started in ([plain], ["timeout", "100", plain]):
                ended = self.finish(preloading + self.wrapped(started))
                self.assertEqual(ended.returncode, 7, ended.stderr)

    def test_job_control_on_a_terminal(self) -> None:
        bash, terminal = pty.fork()
        if bash == 0:
            os.chdir(self.dir)
            for inherited in (signal.SIGINT, signal.SIGTSTP):
                signal.signal(inherited, signal.SIG_DFL)
            os.execvpe("bash", ["bash", "--norc", "-i"], self.env | {"PS1": "<$?>", "HISTFILE": ""})
        self.addCleanup(os.waitpid, bash, 0)
        self.addCleanup(os.close, terminal)

        def type_in(keys: str, awaited: str) -> str:
            os.write(terminal, keys.encode())
            shown = ""
            while awaited not in shown:
                self.assertTrue(select.select([terminal], [], [], PATIENCE)[0], shown)
                shown += os.read(terminal, 4096).decode()
            return shown

        def line_for(script: str) -> str:
            return shlex.join(self.wrapped(shell(script))) + "\n"

        type_in("", "<0>")
        type_in(line_for("echo $((6 * 7))!; while read n; do echo $((n * 2))!; done"), "42!")
        self.assertIn("Stopped", type_in("\x1a", "<148>"))
        type_in("fg\n", "done")
        type_in("50\n", "100!")
        type_in("\x03", "<130>")
        type_in(line_for("kill -STOP $$; exit 3"), "<147>")
        type_in("fg\n", "<3>")
        type_in(line_for('trap "" TSTP; echo $((6 * 7))!; read n; exit $n'), "42!")
        type_in("\x1a", "^Z")
        shown = type_in("5\n", "<5>")
        self.assertIn("saw no CUDA call", shown.partition("<5>")[0])


class OnlyWhenReplacing(WrapperTest):
    def test_the_program_has_the_commands_process_id(self) -> None:
        flags = [["--hold-driver"], ["--", HEADRACE, "run"]]
        if kernel_is_at_least(6, 15):
            flags.append(["--json", "out.json"])
        for given in flags:
            command = self.start([HEADRACE, "run", *given, "--", *shell("echo $$ $PPID")])
            self.assertEqual(self.read_line(command.stdout), f"{command.pid} {os.getpid()}")
            command.communicate(timeout=PATIENCE)

    def test_a_search_by_command_line_finds_the_program_alone(self) -> None:
        command = self.start(self.wrapped(shell("echo; read line", str(self.dir))))
        self.read_line(command.stdout)
        found = subprocess.run(
            ["grep", "-lsF", str(self.dir), *Path("/proc").glob("[0-9]*/cmdline")],
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
        self.assertEqual(found.stdout, f"/proc/{command.pid}/cmdline\n")

    def test_the_program_runs_where_no_process_can_be_started(self) -> None:
        def prepare() -> None:
            if os.getuid() == 0:  # the limit does not bind root
                os.setuid(65534)
            resource.setrlimit(resource.RLIMIT_NPROC, (0, 0))

        self.dir.chmod(0o755)
        try:
            ended = self.finish(self.wrapped(shell("exit 7")), prepare=prepare)
        except PermissionError:
            self.skipTest("only root may read the build")
        self.assertEqual(ended.returncode, 7)
        self.assertIn("no summary", ended.stderr)

    def test_the_program_runs_where_no_memory_can_be_shared(self) -> None:
        forbid = 'echo 0 > /proc/sys/kernel/shmmni && exec "$@"'
        own_namespace = ["unshare", "--map-root-user", "--ipc", *shell(forbid, "sh")]
        if self.finish([*own_namespace, "true"]).returncode != 0:
            self.skipTest("needs an IPC namespace of its own")
        ended = self.finish(own_namespace + self.wrapped(WORK))
        self.assertEqual((ended.returncode, ended.stdout), (0, "right\n"))
        self.assertIn("no summary", ended.stderr)

    def test_a_containers_first_process_reports_after_a_crash(self) -> None:
        container = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
        if self.finish([*container, "true"]).returncode != 0:
            self.skipTest("needs a PID namespace of its own")
        program = shell('"$@"; kill -KILL $$', "sh", *WORK)
        self.assertIn(SUMMARY, self.finish(container + self.wrapped(program)).stderr)


class WithJson(Replacing):
    wrapper = (HEADRACE, "run", "--hold-driver", "--json", "out.json", "--")

    def test_a_cuda_program_runs_where_no_file_may_grow(self) -> None:
        prepare = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (0, 0))
        ended = self.finish(self.wrapped([WORK[0], "init"]), prepare=prepare)
        self.assertEqual(ended.returncode, 1)
        self.assertIn("out.json: File too large", ended.stderr)


class OnStandby(Replacing):
    """None of these programs is started ahead; tests/standby has those that are."""

    wrapper = (HEADRACE, "run", "--standby", "--standby-idle", "1", "--")


class Recording(Replacing):
    wrapper = (HEADRACE, "record", "--force", "--")


class Explaining(Replacing):
    wrapper = (HEADRACE, "explain", "--")


if __name__ == "__main__":
    unittest.main()
