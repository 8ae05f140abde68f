#include "os/socket.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace headrace::os {
namespace {

struct alignas(cmsghdr) descriptor_space {
  std::array<char, CMSG_SPACE(most_passed_descriptors * sizeof(int))> bytes{};
};

}  // namespace

bool send_bytes(int socket, const void* data, std::size_t bytes, std::span<const int> passed) {
  if (passed.size() > most_passed_descriptors) return false;
  descriptor_space space;
  iovec rest{const_cast<void*>(data), bytes};
  msghdr message{.msg_iov = &rest, .msg_iovlen = 1};
  if (!passed.empty()) {
    const cmsghdr header{CMSG_LEN(passed.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(space.bytes.data(), &header, sizeof header);
    std::memcpy(space.bytes.data() + CMSG_LEN(0), passed.data(), passed.size_bytes());
    message.msg_control = space.bytes.data();
    message.msg_controllen = CMSG_SPACE(passed.size_bytes());
  }
  while (rest.iov_len > 0) {
    const ssize_t count = sendmsg(socket, &message, MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return false;
    rest = {static_cast<char*>(rest.iov_base) + count, rest.iov_len - count};
    message.msg_controllen = 0;
  }
  return true;
}

bool receive_bytes(int socket, void* data, std::size_t bytes,
                   std::vector<file_descriptor>* passed) {
  for (iovec rest{data, bytes}; rest.iov_len > 0;) {
    descriptor_space space;
    msghdr message{.msg_iov = &rest, .msg_iovlen = 1};
    if (passed != nullptr) {
      message.msg_control = space.bytes.data();
      message.msg_controllen = space.bytes.size();
    }
    const ssize_t count = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    const cmsghdr* header = CMSG_FIRSTHDR(&message);
    if (passed != nullptr && header != nullptr && header->cmsg_type == SCM_RIGHTS) {
      for (std::size_t at = CMSG_LEN(0); at < header->cmsg_len; at += sizeof(int)) {
        int number = -1;
        std::memcpy(&number, space.bytes.data() + at, sizeof number);
        passed->emplace_back(number);
      }
    }
    rest = {static_cast<char*>(rest.iov_base) + count, rest.iov_len - count};
  }
  return true;
}

void set_patience(int socket, std::chrono::seconds patience) {
  const timeval limit{patience.count(), 0};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(socket, SOL_SOCKET, option, &limit, sizeof limit);
  }
}

bool peer_is_same_user(int socket) {
  ucred peer{};
  socklen_t bytes = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) == 0 && peer.uid == geteuid();
}

}  // namespace headrace::os
