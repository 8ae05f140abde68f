#include "transfer/stream_copy.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#else
#include <sys/auxv.h>
#endif

namespace headrace::transfer {
namespace {

constexpr std::size_t cache_line = 64;

// Each of these copies whole lines to an aligned destination.
using line_copier = void (*)(char* to, const char* from, std::size_t bytes);

#if defined(__x86_64__)

// The hardware's own prefetcher stops at the end of each small page.
void fetch_ahead(const char* from) { __builtin_prefetch(from + 2048, 0, 2); }

[[gnu::target("avx512f,cldemote,prfchw")]] void lines_demoted(char* to, const char* from,
                                                              std::size_t bytes) {
  constexpr std::size_t lead = 1024;  // own a line this long before writing it
  constexpr std::size_t lag = 4096;   // and let the write finish before handing it on
  for (std::size_t at = 0; at < bytes; at += 64) {
    fetch_ahead(from + at);
    if (at + lead < bytes) __builtin_prefetch(to + at + lead, 1);
    _mm512_store_si512(to + at, _mm512_loadu_si512(from + at));
    if (at >= lag) _cldemote(to + at - lag);
  }
  for (std::size_t at = bytes - std::min(bytes, lag); at < bytes; at += 64) _cldemote(to + at);
}

[[gnu::target("avx512f")]] void lines_avx512(char* to, const char* from, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += 64) {
    fetch_ahead(from + at);
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to + at), _mm512_loadu_si512(from + at));
  }
}

[[gnu::target("avx")]] void lines_avx(char* to, const char* from, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += 32) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + at),
                        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + at)));
  }
}

void lines_sse2(char* to, const char* from, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += 16) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
  }
}

#else

[[gnu::target("+sve")]] void lines_sve(char* to, const char* from, std::size_t bytes) {
  std::size_t at = 0;
  asm volatile(
      "1: whilelo p0.b, %[at], %[bytes]\n"
      "   b.none 2f\n"
      "   ld1b z0.b, p0/z, [%[from], %[at]]\n"
      "   stnt1b z0.b, p0, [%[to], %[at]]\n"
      "   incb %[at]\n"
      "   b 1b\n"
      "2:"
      : [at] "+&r"(at)
      : [to] "r"(to), [from] "r"(from), [bytes] "r"(bytes)
      : "p0", "z0", "cc", "memory");
}

void lines_neon(char* to, const char* from, std::size_t bytes) {
  for (std::size_t at = 0; at < bytes; at += 32) {
    asm volatile("ldp q0, q1, [%1]\n stnp q0, q1, [%0]"
                 :
                 : "r"(to + at), "r"(from + at)
                 : "v0", "v1", "memory");
  }
}

#endif

template <line_copier CopyLines>
void copy_with(void* destination, const void* source, std::size_t bytes) {
  auto* to = static_cast<char*>(destination);
  const auto* from = static_cast<const char*>(source);
  const std::size_t head = std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % cache_line);
  const std::size_t body = (bytes - head) / cache_line * cache_line;
  std::memcpy(to, from, head);
  CopyLines(to + head, from + head, body);
  std::memcpy(to + head + body, from + head + body, bytes - head - body);
}

}  // namespace

std::vector<copy_function> stream_copy_forms() {
  std::vector<copy_function> forms;
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f")) forms.push_back(copy_with<lines_avx512>);
  if (__builtin_cpu_supports("avx")) forms.push_back(copy_with<lines_avx>);
  forms.push_back(copy_with<lines_sse2>);
#else
  if ((getauxval(AT_HWCAP) & HWCAP_SVE) != 0) forms.push_back(copy_with<lines_sve>);
  forms.push_back(copy_with<lines_neon>);
#endif
  return forms;
}

copy_function shared_cache_copy() {
#if defined(__x86_64__)
  static const bool supported = [] {
    unsigned features = 0;
    unsigned unused = 0;
    __builtin_cpu_init();
    return __get_cpuid_count(7, 0, &unused, &unused, &features, &unused) != 0 &&
           (features & bit_CLDEMOTE) != 0 && __builtin_cpu_supports("avx512f");
  }();
  if (supported) return copy_with<lines_demoted>;
#endif
  return nullptr;
}

void stream_copy(void* to, const void* from, std::size_t bytes) {
  static const copy_function best = stream_copy_forms().front();
  best(to, from, bytes);
}

void finish_stream_copies() {
#if defined(__x86_64__)
  _mm_sfence();
#else
  asm volatile("dmb oshst" ::: "memory");
#endif
}

}  // namespace headrace::transfer
