#pragma once

#include <cupti.h>

#include <optional>
#include <string>

namespace headrace::record {

#define HEADRACE_CUPTI_FUNCTIONS(X)             \
  X(cuptiGetVersion)                            \
  X(cuptiSubscribe)                             \
  X(cuptiUnsubscribe)                           \
  X(cuptiEnableCallback)                        \
  X(cuptiGetCallbackName)                       \
  X(cuptiGetResultString)                       \
  X(cuptiGetTimestamp)                          \
  X(cuptiActivityRegisterCallbacks)             \
  X(cuptiActivityEnable)                        \
  X(cuptiActivityDisable)                       \
  X(cuptiActivityConfigureUnifiedMemoryCounter) \
  X(cuptiActivityGetNextRecord)                 \
  X(cuptiActivityGetNumDroppedRecords)          \
  X(cuptiActivityFlushAll)

/// CUPTI's own functions, past our hooks.
struct cupti_library {
#define HEADRACE_CUPTI_MEMBER(name) decltype(&::name) name = nullptr;
  HEADRACE_CUPTI_FUNCTIONS(HEADRACE_CUPTI_MEMBER)
#undef HEADRACE_CUPTI_MEMBER

  /// The library at `chosen` if that is not empty. Otherwise the one that the program has loaded,
  /// or else the first to be found of those that the driver can serve.
  static std::optional<cupti_library> load(const std::string& chosen);

  /// False for a release whose records may be laid out otherwise. Reading one could crash the
  /// program, since a record holds a pointer.
  [[nodiscard]] bool has_known_records() const;

  [[nodiscard]] std::string describe(CUptiResult result) const;
};

}  // namespace headrace::record
