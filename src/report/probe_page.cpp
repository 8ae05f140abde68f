#include "report/probe_page.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "policy/break_even.hpp"
#include "report/json.hpp"
#include "report/page/assets.hpp"
#include "report/page/document.hpp"
#include "text/format.hpp"

namespace headrace::report {
namespace {

struct series {
  std::string name;
  std::function<double(std::uint64_t)> value_at;  ///< 0 or infinite where there is none
};

void add_curves(document& page, const char* title, const char* unit,
                const std::set<std::uint64_t>& sizes, const std::vector<series>& all) {
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const series& each : all) names.push_back(json_string(each.name));
  std::vector<std::string> rows;
  for (const std::uint64_t bytes : sizes) {
    rows.push_back(std::to_string(bytes));
    for (const series& each : all) {
      const double value = each.value_at(bytes);
      rows.back() += std::isfinite(value) && value > 0 ? fmt::format(",{:.4g}", value) : ",null";
    }
  }
  if (rows.empty()) return;
  page.add("<div><h2>{}</h2>", title);
  page.plot("curves", fmt::format(R"({{"unit":"{}","names":[{}],"rows":[[{}]]}})", unit,
                                  fmt::join(names, ","), fmt::join(rows, "],[")));
  page.add("</div>");
}

std::set<std::uint64_t> sizes_in(std::initializer_list<const machine::curve*> curves) {
  std::set<std::uint64_t> sizes;
  for (const machine::curve* each : curves) {
    for (const machine::curve::point& point : each->points) sizes.insert(point.bytes);
  }
  sizes.erase(0);
  return sizes;
}

// A curve answers for any size, but only those within its points were measured.
double measured_seconds(const machine::curve& times, std::uint64_t bytes) {
  const bool within = !times.points.empty() && bytes >= times.points.front().bytes &&
                      bytes <= times.points.back().bytes;
  return within ? times.seconds_for(bytes) : 0;
}

series speed_of(std::string name, const machine::curve& times) {
  return {std::move(name), [&times](std::uint64_t bytes) {
            return static_cast<double>(bytes) / measured_seconds(times, bytes) / 1e9;
          }};
}

series time_of(std::string name, const machine::curve& times) {
  return {std::move(name),
          [&times](std::uint64_t bytes) { return measured_seconds(times, bytes); }};
}

void add_speeds(document& page, const char* title, const machine::copy_costs& copies) {
  std::vector<series> all{speed_of("Pinned", copies.pinned), speed_of("Pageable", copies.pageable)};
  for (const auto& staged : copies.staged) {
    all.push_back(speed_of(fmt::format("Staged, {} threads", staged.threads), staged.time));
  }
  add_curves(page, title, "GB/s", sizes_in({&copies.pinned, &copies.pageable}), all);
}

series break_even(std::string name, const machine::profile& costs, machine::direction way,
                  policy::pinned_by who) {
  return {
      std::move(name), [&costs, way, who](std::uint64_t bytes) {
        return static_cast<double>(policy::pinning_break_even(costs, way, bytes, who).value_or(0));
      }};
}

}  // namespace

void write_probe_page(std::ostream& out, const machine::profile& costs) {
  using machine::direction;
  using policy::pinned_by;
  document page(out, "Headrace: " + costs.gpu_name);
  page.add("<section>\n<h1>What memory handling costs on {}</h1>", costs.gpu_name);
  if (!costs.measured) page.add("<p class=\"warning\">These figures were not measured here.</p>");
  page.add(
      "<p class=\"quiet\">CUDA {}.{} driver, {}. Start-up: {} in cuInit and {} for a context.</p>",
      costs.driver_version / 1000, costs.driver_version % 1000 / 10,
      text::format_count(static_cast<std::uint64_t>(costs.cores), "core"),
      text::format_seconds(costs.init_seconds), text::format_seconds(costs.context_seconds));

  page.add("<div class=\"panels\">");
  add_speeds(page, "Upload speed", costs.upload);
  add_speeds(page, "Download speed", costs.download);
  add_curves(page, "Transfers of a buffer before pinning it pays", "transfers",
             sizes_in({&costs.upload.pinned}),
             {break_even("Uploads", costs, direction::upload, pinned_by::driver),
              break_even("Downloads", costs, direction::download, pinned_by::driver),
              break_even("Uploads, fast pinning", costs, direction::upload, pinned_by::headrace)});
  add_curves(page, "Time to allocate", "seconds",
             sizes_in({&costs.driver_pin, &costs.device_alloc}),
             {time_of("cudaMallocHost", costs.driver_pin), time_of("Fast pinning", costs.fast_pin),
              time_of("cudaMalloc and cudaFree", costs.device_alloc)});
  page.add("</div>\n<p class=\"quiet\">{}</p>\n</section>",
           "Staged copies and fast pinning are what headrace run and the library do. Pinning pays "
           "once the time that it saves on each transfer adds up to the time to pin and unpin.");
  page.finish(assets::curves_script);
}

}  // namespace headrace::report
