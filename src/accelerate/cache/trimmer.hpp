#pragma once

// Note [Trimming]
//
// Blocks that have gone unused for `kept_for` go back to the driver, from a thread of ours. While
// the driver frees one it takes no other call, and unpinning 1 GiB takes 20 ms. So a block goes
// only once the program has made no call for twenty times as long as that will take, or when memory
// is low. A program that never pauses keeps it until a new size needs the room.

namespace headrace::accelerate {

/// Starts that thread. False if there is none to be had, and then nothing may be kept.
bool start_trimmer();

/// Keeps the thread away from the driver, while the program ends a context or counts its memory.
class trim_pause {
 public:
  trim_pause();
  ~trim_pause();
  trim_pause(const trim_pause&) = delete;
  trim_pause& operator=(const trim_pause&) = delete;
};

/// Call after keeping a block: the thread sleeps while there is none.
void wake_trimmer();

}  // namespace headrace::accelerate
