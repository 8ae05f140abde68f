"""The Python interface as released, with a stand-in for CuPy, which needs a real driver."""

import sys
import unittest
from unittest import mock

import headrace

MIB = 1 << 20


class Module(unittest.TestCase):
    def test_pools_behind_cupy(self) -> None:
        cupy = sys.modules["cupy"] = mock.MagicMock()
        cupy.cuda.get_current_stream.return_value.ptr = 0
        headrace.configure(limit_bytes=8 * MIB, pinned_limit_bytes=4 * MIB, backing="plain")
        headrace.use_in_cupy(pinned=True)
        allocate, free = cupy.cuda.PythonFunctionAllocator.call_args.args

        block = allocate(MIB, 0)
        held = headrace.device_statistics(device=0)
        self.assertEqual((held.live_blocks, held.live_bytes, held.growths), (1, MIB, 1))
        self.assertEqual(
            held.reserved_bytes,
            held.live_bytes + held.pending_bytes + held.graph_bytes + held.free_bytes,
        )
        self.assertEqual(
            (held.peak_reserved_bytes, held.limit_bytes), (held.reserved_bytes, 8 * MIB)
        )
        self.assertRaises(headrace.Error, headrace.configure)

        free(block, 0)
        headrace.trim()
        self.assertEqual(headrace.device_statistics().reserved_bytes, 0)
        self.assertEqual(headrace.pinned_statistics(), headrace.Statistics())

    def test_torch_without_cuda_is_an_error(self) -> None:
        torch = sys.modules["torch"] = mock.MagicMock()
        torch.version.cuda = None
        self.assertRaises(headrace.Error, headrace.use_in_torch)


if __name__ == "__main__":
    unittest.main()
