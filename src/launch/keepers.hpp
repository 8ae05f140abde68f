#pragma once

namespace headrace::launch {

/// Waits until the teardown after earlier quick exits is over, so that it does not fall into
/// the next measurement. Gives up after a few seconds.
void await_keepers();

}  // namespace headrace::launch
