#include "probe/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "policy/break_even.hpp"
#include "text/format.hpp"
#include "text/terminal_text.hpp"

namespace headrace::probe {
namespace {

using machine::curve;
using machine::direction;
using text::format_seconds;

using table_row = std::vector<std::string>;

std::string table_of(std::vector<table_row> rows) {
  std::string alignment(rows[0].size(), 'r');
  alignment[0] = 'l';
  text::terminal_text text;
  text.table(std::move(rows), alignment);
  return text.take();
}

// Only what was measured is shown, never a value read between points.
std::optional<double> measured_at(const curve& times, std::uint64_t bytes) {
  for (const auto& point : times.points) {
    if (point.bytes == bytes) return point.seconds;
  }
  return std::nullopt;
}

// A row of cells under the sizes of one curve.
template <class Cell>
table_row row_of(std::string label, const curve& columns, Cell cell) {
  table_row row{std::move(label)};
  for (const auto& point : columns.points) row.push_back(cell(point.bytes));
  return row;
}

table_row heading_of(std::string title, const curve& columns) {
  return row_of(std::move(title), columns, text::format_bytes);
}

table_row time_row(const std::string& label, const curve& columns, const curve& times) {
  return row_of("  " + label, columns, [&](std::uint64_t bytes) {
    const auto seconds = measured_at(times, bytes);
    return seconds ? format_seconds(*seconds) : "-";
  });
}

table_row speed_row(const std::string& label, const curve& columns, const curve& times) {
  return row_of("  " + label, columns, [&](std::uint64_t bytes) {
    const auto seconds = measured_at(times, bytes);
    return seconds ? fmt::format("{:.1f}", static_cast<double>(bytes) / *seconds / 1e9) : "-";
  });
}

std::string allocation_table(const machine::profile& costs) {
  const curve& columns = costs.device_alloc;
  return table_of({heading_of("Device memory", columns),
                   time_row("allocate and free", columns, costs.device_alloc),
                   time_row("zero", columns, costs.device_zeroing)});
}

std::string pinning_table(const machine::profile& costs) {
  const curve& columns = costs.driver_pin;
  return table_of({heading_of("Pinned memory", columns),
                   time_row("cudaMallocHost", columns, costs.driver_pin),
                   time_row("cudaFreeHost", columns, costs.driver_unpin),
                   time_row("Headrace: pin", columns, costs.fast_pin),
                   time_row("Headrace: free", columns, costs.fast_unpin)});
}

std::string copy_table(const machine::profile& costs, direction way) {
  const bool upload = way == direction::upload;
  const machine::copy_costs& copies = upload ? costs.upload : costs.download;
  curve columns = copies.pinned;
  std::erase_if(columns.points, [](const auto& point) { return point.bytes < 64 * kib; });
  std::vector rows{heading_of(upload ? "Upload, GB/s" : "Download, GB/s", columns),
                   speed_row("pinned", columns, copies.pinned),
                   speed_row("pageable", columns, copies.pageable)};
  for (const auto& [threads, time] : copies.staged) {
    rows.push_back(speed_row(fmt::format("staged, {} threads", threads), columns, time));
  }
  if (!upload) {
    rows.push_back(speed_row("pageable, untouched", columns, costs.pageable_untouched_download));
    rows.push_back(speed_row("staged, untouched", columns, costs.staged_untouched_download));
  }
  return table_of(rows);
}

std::string break_even_table(const machine::profile& costs) {
  const curve& columns = costs.driver_pin;
  const auto row = [&](const char* label, direction way, policy::pinned_by who) {
    return row_of(label, columns, [&](std::uint64_t bytes) {
      const auto transfers = policy::pinning_break_even(costs, way, bytes, who);
      return transfers ? text::format_count(*transfers) : "never";
    });
  };
  std::vector rows{heading_of("Transfers until pinning pays", columns),
                   row("  uploads", direction::upload, policy::pinned_by::driver),
                   row("  downloads", direction::download, policy::pinned_by::driver)};
  if (!costs.fast_pin.points.empty()) {
    rows.push_back(row("  uploads, Headrace pins", direction::upload, policy::pinned_by::headrace));
    rows.push_back(
        row("  downloads, Headrace pins", direction::download, policy::pinned_by::headrace));
  }
  return table_of(rows);
}

std::string pinning_answer(const machine::profile& costs) {
  const std::uint64_t bytes =
      std::min<std::uint64_t>(16 * mib, costs.driver_pin.points.back().bytes);
  const auto transfers = policy::pinning_break_even(costs, direction::upload, bytes);
  if (!transfers) return "Pinning does not pay here: pageable uploads are about as fast.\n";
  return fmt::format("Pin a buffer of {} if it is uploaded at least {}.\n",
                     text::format_bytes(bytes),
                     *transfers == 1 ? "once" : text::format_count(*transfers, "time"));
}

std::string_view label_of(machine::buffer_use use) {
  constexpr std::string_view labels[] = {
      "Data that only the GPU uses", "Small buffers that both sides use",
      "Large buffers that the GPU reads once", "Large buffers that the GPU reads repeatedly",
      "Large buffers that the CPU reads often"};
  return labels[static_cast<int>(use)];
}

std::string_view label_of(machine::advised_memory memory) {
  constexpr std::string_view labels[] = {
      "device memory (cudaMalloc)", "pinned memory, used in place (cudaMallocHost)",
      "registered memory (cudaHostRegister)", "managed memory (cudaMallocManaged)",
      "device memory, copied to and from a pinned buffer"};
  return labels[static_cast<int>(memory)];
}

}  // namespace

std::string describe_costs(const machine::profile& costs) {
  std::string start_up =
      fmt::format("Start-up takes {}: {} in cuInit, {} for a context ({} with --connections 1).\n",
                  format_seconds(costs.init_seconds + costs.context_seconds),
                  format_seconds(costs.init_seconds), format_seconds(costs.context_seconds),
                  format_seconds(costs.one_connection_context_seconds));
  if (costs.exit_seconds > 0) {
    start_up += fmt::format("Exit takes {} ({} with --connections 1, {} with quick exit).\n",
                            format_seconds(costs.exit_seconds),
                            format_seconds(costs.one_connection_exit_seconds),
                            format_seconds(costs.quick_exit_seconds));
  }
  const std::string sections[] = {start_up,
                                  allocation_table(costs),
                                  pinning_table(costs),
                                  copy_table(costs, direction::upload),
                                  copy_table(costs, direction::download),
                                  break_even_table(costs),
                                  pinning_answer(costs)};
  return fmt::format("{}", fmt::join(sections, "\n"));
}

std::string describe_managed(const managed_costs& costs) {
  const std::string prefetched =
      costs.prefetched_seconds ? format_seconds(*costs.prefetched_seconds) : "unsupported";
  return table_of({{"Managed memory, " + text::format_bytes(costs.bytes), ""},
                   {"  a kernel, after the CPU wrote it", format_seconds(costs.unprepared_seconds)},
                   {"  the same with a prefetch", prefetched},
                   {"  a second kernel", format_seconds(costs.resident_seconds)},
                   {"  an empty kernel, without it", format_seconds(costs.launch_seconds)},
                   {"  an empty kernel, while it lies unused",
                    format_seconds(costs.launch_beside_idle_seconds)}});
}

std::string describe_advice(const machine::device_traits& traits) {
  text::terminal_text text;
  text.line("Which memory to use:");
  for (const machine::buffer_use use : machine::all_buffer_uses) {
    const machine::memory_advice advice = machine::advise_memory(traits, use);
    text.line(fmt::format("  {}: {}.", label_of(use), label_of(advice.memory)));
    text.paragraph(advice.reason, "    ", 4);
  }
  text.paragraph(machine::managed_memory_caution(traits));
  if (traits.integrated) {
    text.line("This follows NVIDIA's \"CUDA for Tegra\" note; it is not measured on hardware.");
  }
  return text.take();
}

}  // namespace headrace::probe
