"""The five complaints of docs/complaints, each from a profile and from a program that has it.

Programs run on the fake driver, so a fix is judged by the calls that it removes, not by time.
"""

import json
import shlex
import unittest

from harness import BUILD, HEADRACE, Report, ReportTest, call, ids, log, unwrapped
from profiles import Run, pageable_run, pinning_run, write_nsight

PROGRAMS = BUILD / "test-bin" / "recorded_programs"


class Complaint(ReportTest):
    def explain(self, program: str) -> Report:
        self.use_fake_driver()
        output, _ = self.run_command(HEADRACE, "explain", "--json", "-", "--", PROGRAMS, program)
        return json.loads(output)

    def driver_calls(self, name: str, *command: object) -> int:
        counts = self.write("", "calls")
        self.env["FAKE_CUDA_CALLS"] = str(counts)
        # The self-check goes by the clock, and the fake's times are made up.
        self.env["HEADRACE_NO_SELF_CHECK"] = "1"
        self.run_command(*command)
        rows = map(str.split, counts.read_text().splitlines())
        return sum(int(count) for called, count in rows if called == name)

    def advice(self, report: Report) -> list[object]:
        """The report's closing line, as a shell would run it."""
        return [HEADRACE, *shlex.split(report["run"]["command"])[1:]]


class FirstMallocTakes200Ms(Complaint):
    def test_from_a_profile(self) -> None:
        report = self.report(write_nsight(self.dir / "a", pageable_run()))
        self.assertIn(
            "The first cudaMalloc took 200 ms", self.finding(report, "startup")["evidence"][0]
        )
        self.assertLess(report["totals"]["allocation_seconds"], 0.001)

    def test_warm_start_is_advised_and_runs(self) -> None:
        report = self.explain("host_work_then_start")
        self.assertGreater(self.finding(report, "startup")["seconds_saved_by_run"], 0)
        self.assertIn("--warm-start", report["run"]["flags"])
        # Once to warm up, and once by the program.
        self.assertEqual(self.driver_calls("cuDevicePrimaryCtxRetain", *self.advice(report)), 2)


class AllocationIsSlowerOnANewerGpu(Complaint):
    def test_summaries_that_differ_in_the_slowest_malloc_are_put_down_to_start_up(self) -> None:
        old = self.write(log("summary.txt"), "old")
        new = self.write(log("summary-newer-gpu.txt"), "new")
        compared = self.report("--diff", old, new)
        self.assertEqual(compared["cause"], "startup")
        self.assertEqual(
            [(each["name"], each["cause"]) for each in compared["calls"]],
            [("cudaMalloc", "startup")],
        )
        self.assert_near(compared["change"]["startup_seconds"], 0.43)
        self.assertLess(abs(compared["change"]["allocation_seconds"]), 0.001)
        self.assertIn(
            "Start-up explains it, not the calls", unwrapped(self.text("--diff", old, new))
        )

    def test_the_same_with_a_single_malloc(self) -> None:
        row = "API calls: 100.00% {0}ms 1 {0}ms {0}ms {0}ms cudaMalloc\n"
        old, new = self.write(row.format(60), "old"), self.write(row.format(900), "new")
        self.assertEqual(self.report("--diff", old, new)["cause"], "startup")

    def test_repeated_allocation_is_found_and_cached(self) -> None:
        report = self.explain("allocate_per_frame")
        self.assertIn(
            "allocate_per_frame", self.finding(report, "alloc-churn")["sites"][0]["function"]
        )
        self.assertEqual(self.driver_calls("cuMemAlloc", PROGRAMS, "allocate_per_frame"), 400)
        self.assertLess(self.driver_calls("cuMemAlloc", *self.advice(report)), 40)


class PinnedMemoryMadeNoDifference(Complaint):
    def test_pinning_cost_more_than_it_saved(self) -> None:
        report = self.report(write_nsight(self.dir / "a", pinning_run()))
        self.assertRegex(
            " ".join(self.finding(report, "pin-unamortized")["evidence"]), r"pays from \d+"
        )

    def test_copies_never_mattered(self) -> None:
        run = Run()
        run.call("cudaMalloc", 200)
        run.copy(0.1, 400_000)
        run.kernel(900)
        self.assertIn(
            "pinning cannot help", unwrapped(self.text(write_nsight(self.dir / "a", run)))
        )

    def test_pinning_for_each_transfer_is_found_and_cached(self) -> None:
        report = self.explain("pin_per_transfer")
        self.assertIn("pin-churn", ids(report))
        plain = self.driver_calls("pinned-mib", PROGRAMS, "pin_per_transfer")
        self.assertLess(self.driver_calls("pinned-mib", *self.advice(report)), plain / 4)


class UnifiedMemoryIsSlowerThanTheCpu(Complaint):
    def test_from_a_profile(self) -> None:
        report = self.read(log("managed.txt"))
        self.assertEqual(ids(report)[0], "managed-faults")
        self.assertIn("cudaMemPrefetchAsync", report["findings"][0]["fix"])
        self.assert_near(call(report, "cudaDeviceSynchronize")["waiting_seconds"], 0.52)

    def test_faults_are_found_and_prefetched(self) -> None:
        report = self.explain("managed_on_demand")
        self.assertIn("managed-faults", ids(report))
        self.assertIn("--prefetch", report["run"]["flags"])
        self.assertGreater(self.driver_calls("page-fault", PROGRAMS, "managed_on_demand"), 0)
        self.assertEqual(self.driver_calls("page-fault", *self.advice(report)), 0)


class UnusedManagedBufferSlowsAJetson(Complaint):
    def test_from_a_log_it_is_suspected(self) -> None:
        report = self.read(log("tegra.txt"))
        found = self.finding(report, "managed-idle")
        self.assertTrue(found["suspected"])
        self.assertIsNone(found["seconds_saved"])
        self.assertIn("cudaMemAttachHost", found["fix"])
        self.assertIsNone(report["run"]["command"])

    def test_from_an_export_of_an_orin(self) -> None:
        run = pageable_run()
        run.call("cudaMallocManaged", 0.3)
        run.kernel(10)
        report = self.report(write_nsight(self.dir / "a", run, gpu="Orin"))
        self.assertTrue(self.finding(report, "managed-idle")["suspected"])

    def test_from_a_recording_and_the_fix_ends_it(self) -> None:
        self.env["FAKE_CUDA_DEVICE"] = "tx2"
        found = self.finding(self.explain("managed_unused"), "managed-idle")
        self.assertIn("managed_block", found["sites"][0]["function"])
        self.assertNotIn("managed-idle", ids(self.explain("managed_attached_to_host")))


if __name__ == "__main__":
    unittest.main()
