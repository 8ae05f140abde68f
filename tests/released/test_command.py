"""The command's flags, variables, JSON and stored files as released, on the fake driver."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("BUILD_DIR", HERE.parents[1] / "build" / "release"))
PROGRAM = ["--", str(BUILD / "test-bin" / "package_subject")]
TRACE = str(HERE / "pin_per_transfer.hrt")
PROFILE = str(HERE / "profile.json")

JSON_COMMANDS = {
    "run": ["run", "--json", "-", *PROGRAM],
    "compare": ["compare", "--json", "-", "--runs", "2", "--phase-runs", "1", *PROGRAM],
    "report": ["report", "--json", "-", "--profile", PROFILE, TRACE],
    "report --diff": ["report", "--json", "-", "--diff", TRACE, TRACE],
    "probe": ["probe", "--json", "-", "--largest", "4M"],
}

TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array"}


def fields_of(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each path, such as `.findings[].id`, with the type that it holds."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from fields_of(inner, f"{path}.{key}")
        return
    yield path, TYPES.get(type(value), "null")
    for inner in value if isinstance(value, list) else []:
        yield from fields_of(inner, f"{path}[]")


class Command(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("HEADRACE_")}
        self.env["XDG_CACHE_HOME"] = str(self.dir / "cache")
        self.env["HEADRACE_NO_SELF_CHECK"] = "1"  # or counts would depend on the clock
        self.env["LD_LIBRARY_PATH"] = str(BUILD / "fake-driver")

    def headrace(self, *words: str, **variables: str) -> str:
        done = subprocess.run(
            [BUILD / "bin" / "headrace", *words],
            capture_output=True,
            text=True,
            cwd=self.dir,
            env=self.env | variables,
            check=False,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def options(self) -> dict[str, dict[str, str | None]]:
        """From the manual page, which is made from the parser: each flag with its variable."""
        found: dict[str, dict[str, str | None]] = {}
        page = self.headrace("--manual").replace("\\-", "-").partition(".SH EXIT")[0]
        for section in page.partition(".SH OPTIONS")[2].split(".SS "):
            heading, *entries = section.split(".TP\n")
            flags = found.setdefault(heading.partition("\n")[0] or "headrace", {})
            for entry in entries:
                variable = re.search(r"\.RB \( (\w+) \)", entry)
                for flag in re.findall(r"\\fB(-[-\w]+)", entry.partition("\n")[0]):
                    flags[flag] = variable[1] if variable else None
        return found

    def test_every_flag_and_variable_is_still_there(self) -> None:
        now = self.options()
        for command, flags in json.loads((HERE / "options.json").read_text()).items():
            for flag, variable in flags.items():
                with self.subTest(command=command, flag=flag):
                    self.assertIn(flag, now[command])
                    self.assertIn(variable, (None, now[command][flag]))

    def test_settings_still_take_their_values(self) -> None:
        def reuses(*flags: str, **variables: str) -> int:
            text = self.headrace("run", "--json", "-", *flags, *PROGRAM, **variables)
            return json.loads(text)["device_reuses"]

        others = "--pin-budget 1GiB --copy-threads 2 --connections 4 --warm-start --warm-device 0"
        self.assertGreater(reuses("--cache-limit", "512M", "--hold-driver", *others.split()), 0)
        self.assertEqual(reuses("--no-cache", "--no-fast-pin", "--no-staged-copies"), 0)
        self.assertEqual(reuses(HEADRACE_NO_CACHE="1", HEADRACE_PREFETCH="on"), 0)
        self.assertEqual(reuses(HEADRACE_CACHE_LIMIT="0"), 0)

    def test_every_json_field_is_still_there(self) -> None:
        for name, fields in json.loads((HERE / "fields.json").read_text()).items():
            result = json.loads(self.headrace(*JSON_COMMANDS[name]))
            self.assertEqual(result["schema"], 1)
            now = set(fields_of(result))
            for path, kind in fields.items():
                with self.subTest(command=name, field=path):
                    kinds = {found for at, found in now if at == path}
                    self.assertTrue(kinds if kind == "null" else kind in kinds, kinds)

    def test_the_trace_and_the_profile_still_mean_the_same(self) -> None:
        report = json.loads(self.headrace(*JSON_COMMANDS["report"]))
        self.assertEqual(report["warnings"], [])
        self.assertIn("measured on NVIDIA H200", " ".join(report["assumptions"]))
        totals = report["totals"]
        self.assertEqual((totals["events"], totals["uploads"], totals["kernels"]), (495, 80, 80))
        self.assertEqual(totals["uploaded_bytes"], 80 * 8 << 20)
        self.assertAlmostEqual(totals["wall_seconds"], 0.706208531)
        first = report["findings"][0]
        self.assertEqual((first["id"], first["measures"]["repeated_calls"]), ("pin-churn", 79))
        site = first["sites"][0]
        self.assertEqual((site["function"], site["line"]), ("upload_batch", 19))


if __name__ == "__main__":
    unittest.main()
