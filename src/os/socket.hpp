#pragma once

// Bytes and descriptors over a connected Unix socket. A closed peer raises no signal.

#include <chrono>
#include <cstddef>
#include <span>
#include <vector>

#include "os/file_descriptor.hpp"

namespace headrace::os {

/// The most that Linux passes at once.
inline constexpr std::size_t most_passed_descriptors = 253;

/// False unless everything was sent.
bool send_bytes(int socket, const void* data, std::size_t bytes, std::span<const int> passed = {});

/// False unless exactly that much came. Descriptors that came with it are closed on exec.
bool receive_bytes(int socket, void* data, std::size_t bytes,
                   std::vector<file_descriptor>* passed = nullptr);

/// From now on, connecting, sending and receiving fail when they have waited that long.
void set_patience(int socket, std::chrono::seconds patience);

bool peer_is_same_user(int socket);

}  // namespace headrace::os
