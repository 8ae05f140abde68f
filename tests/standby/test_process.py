"""Pipes, signals, terminals and endings of a run that was handed over."""

from __future__ import annotations

import os
import pty
import select
import shlex
import signal
import unittest

from harness import PATIENCE, Process, shell, state_of
from standby_harness import HANDED_OVER, StandbyTest, has_ended, parent_of


class WithoutTerminal(StandbyTest):
    def start_waiting(self, *steps: str) -> tuple[Process, int]:
        waiting = self.leave_waiting()
        command = self.start(self.wrapped([self.app, "pid", *steps]))
        self.assertEqual(int(self.read_line(command.stdout)), waiting)
        return command, waiting

    def test_pipes_flow_and_end(self) -> None:
        command, _ = self.start_waiting("cat")
        print("one", file=command.stdin, flush=True)
        self.assertEqual(self.read_line(command.stdout), "one")
        text = "line\n" * 100_000
        self.assertEqual(command.communicate(text, timeout=PATIENCE)[0], text)
        self.assertEqual(command.returncode, 0)

    def test_a_closed_pipe_ends_the_writer(self) -> None:
        self.leave_waiting()
        line = shlex.join(self.wrapped([self.app, "cat"]))
        ended = self.finish(shell(f"{{ {line} </dev/zero; echo $? >status; }} | head -c 1"))
        self.assertIn(HANDED_OVER, ended.stderr)
        self.assertEqual(int((self.dir / "status").read_text()), 128 + signal.SIGPIPE)

    def test_exit_statuses_and_crashes(self) -> None:
        self.leave_waiting()
        endings = [("exit", 0, 0), ("exit", 259, 3), ("_exit", 5, 5)]
        endings += [("raise", s, -s) for s in (signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL)]
        for step, number, expected in endings:
            with self.subTest(step=step, number=number):
                self.assertEqual(self.handed_over(step, str(int(number))).returncode, expected)

    def test_signals_reach_the_program(self) -> None:
        for send in (os.kill, os.killpg):
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
                with self.subTest(send=send.__name__, signal=number):
                    command, _ = self.start_waiting("pause")
                    send(command.pid, number)
                    self.assertEqual(command.wait(PATIENCE), -number)

    def test_a_signal_for_the_group_reaches_the_programs_children(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            command, _ = self.start_waiting("shell", "echo $$; exec sleep 1000")
            child = int(self.read_line(command.stdout))
            os.killpg(command.pid, number)
            self.eventually(lambda child=child: has_ended(child), "the child has ended")

    def test_killing_the_command_kills_the_program(self) -> None:
        command, program = self.start_waiting("pause")
        command.kill()
        self.eventually(lambda: has_ended(program), "the program has ended")

    def test_killing_the_attendant_ends_the_run(self) -> None:
        command, program = self.start_waiting("pause")
        os.kill(parent_of(program), signal.SIGKILL)
        self.assertEqual(command.wait(PATIENCE), -signal.SIGKILL)

    def test_stopping_and_continuing(self) -> None:
        for number in (signal.SIGTSTP, signal.SIGSTOP):
            command, program = self.start_waiting("cat")
            both = (command.pid, program)
            os.kill(command.pid, number)
            self.eventually(lambda both=both: {*map(state_of, both)} == {"T"}, "both stop")
            os.kill(command.pid, signal.SIGCONT)
            self.assertEqual(command.communicate("more", timeout=PATIENCE)[0], "more")

    def test_a_signal_to_the_parent_reaches_the_caller(self) -> None:
        self.leave_waiting()
        line = shlex.join(self.wrapped([self.app, "signal-parent", str(int(signal.SIGUSR1))]))
        ended = self.finish(shell(f"trap 'echo heard' USR1; {line}; true"))
        self.assertIn(HANDED_OVER, ended.stderr)
        self.assertEqual(ended.stdout, "heard\n")


class OnTerminal(StandbyTest):
    def setUp(self) -> None:
        super().setUp()
        bash, self.terminal = pty.fork()
        if bash == 0:
            os.chdir(self.dir)
            for inherited in (signal.SIGINT, signal.SIGTSTP, signal.SIGTTIN):
                signal.signal(inherited, signal.SIG_DFL)
            os.execvpe("bash", ["bash", "--norc", "-i"], self.env | {"PS1": "<$?>", "HISTFILE": ""})
        self.bash = bash
        self.addCleanup(os.waitpid, bash, 0)
        self.addCleanup(os.kill, bash, signal.SIGKILL)
        self.addCleanup(os.close, self.terminal)
        self.type_in("", "<0>")
        self.type_in(self.line_for(), "<0>")

    def type_in(self, keys: str, awaited: str) -> str:
        os.write(self.terminal, keys.encode())
        shown = ""
        while awaited not in shown:
            self.assertTrue(select.select([self.terminal], [], [], PATIENCE)[0], shown)
            shown += os.read(self.terminal, 4096).decode()
        return shown

    def line_for(self, *steps: str, end: str = "\n") -> str:
        return shlex.join(self.wrapped([self.app, *steps])) + end

    def test_the_terminal_is_the_programs_own(self) -> None:
        script = "test -t 0 && echo $((6 * 7))! >/dev/tty && read n </dev/tty && echo $((n * 2))!"
        self.type_in(self.line_for("shell", script), "42!")
        shown = self.type_in("50\n", "<0>")
        self.assertIn("100!", shown)
        self.assertIn(HANDED_OVER, shown)

    def test_ctrl_z_and_ctrl_c(self) -> None:
        self.type_in(self.line_for("shell", "echo $((6 * 7))!", "cat"), "42!")
        self.type_in("one\n", "one\r\none")
        self.assertIn("Stopped", self.type_in("\x1a", "<148>"))
        self.type_in("fg\n", "cat")
        self.type_in("two\n", "two\r\ntwo")
        self.assertIn(HANDED_OVER, self.type_in("\x03", "<130>"))
        self.assertIn(HANDED_OVER, self.type_in(self.line_for(), "<0>"))

    def test_a_background_job_does_not_take_the_shells_input(self) -> None:
        self.type_in("set -b; " + self.line_for("cat", "exit", "4", end=" &\n"), "Stopped")
        self.type_in("echo $((6 * 7))!\n", "42!")
        self.type_in("fg\n", "exit 4")
        self.assertIn(HANDED_OVER, self.type_in("\x04", "<4>"))

    def test_another_terminal_starts_afresh(self) -> None:
        self.assert_afresh(self.run_app(), "terminal differs")

    def test_the_waiting_process_leaves_with_its_terminal(self) -> None:
        self.eventually(self.listed, "a process waits")
        waiting = self.listed()[0]["pid"]
        os.kill(self.bash, signal.SIGKILL)
        self.eventually(lambda: has_ended(waiting), "it has left")


if __name__ == "__main__":
    unittest.main()
