#include "import/decode.hpp"

#define ZLIB_CONST
#include <fmt/format.h>
#include <iconv.h>
#include <zlib.h>

#include <cerrno>
#include <cstdint>
#include <memory>

#include "import/limits.hpp"
#include "trace/recording.hpp"

namespace headrace::import {
namespace {

constexpr std::string_view gzip_magic = "\x1f\x8b";

class gzip_reader {
 public:
  explicit gzip_reader(input packed) : packed_(std::move(packed)) {
    constexpr int gzip_only = MAX_WBITS + 16;
    if (inflateInit2(&stream_, gzip_only) != Z_OK) throw std::bad_alloc();
  }
  gzip_reader(const gzip_reader&) = delete;
  gzip_reader& operator=(const gzip_reader&) = delete;
  ~gzip_reader() { inflateEnd(&stream_); }

  std::size_t read(std::span<char> into) {
    stream_.next_out = reinterpret_cast<Bytef*>(into.data());
    stream_.avail_out = static_cast<uInt>(into.size());
    while (stream_.avail_out == into.size() && !ended_) inflate_some();
    const std::size_t got = into.size() - stream_.avail_out;
    written_ += got;
    if (written_ > limits::bytes_at_any_ratio && written_ > read_ * limits::compression_ratio) {
      throw trace::format_error(
          fmt::format("it decompresses to more than the limit of {} times its size; "
                      "if you trust it, gunzip it first",
                      limits::compression_ratio));
    }
    return got;
  }

 private:
  void inflate_some() {
    const std::string_view next = packed_.peek();
    stream_.next_in = reinterpret_cast<const Bytef*>(next.data());
    stream_.avail_in = static_cast<uInt>(next.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    packed_.skip(next.size() - stream_.avail_in);
    read_ += next.size() - stream_.avail_in;
    if (status == Z_STREAM_END) {
      // `cat a.gz b.gz` is a gzip file too.
      ended_ = !is_gzip(packed_);
      inflateReset(&stream_);
    } else if (status == Z_BUF_ERROR) {
      throw trace::format_error("the gzip data is cut short; copy the file again");
    } else if (status != Z_OK) {
      throw trace::format_error(fmt::format("the gzip data is damaged ({})",
                                            stream_.msg != nullptr ? stream_.msg : zError(status)));
    }
  }

  input packed_;
  z_stream stream_{};
  std::uint64_t read_ = 0;
  std::uint64_t written_ = 0;
  bool ended_ = false;
};

// The byte-order mark tells `iconv` the order.
input from_utf16(input wide) {
  auto* const opened = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    throw trace::format_error("it is UTF-16, which the C library cannot convert; save it as UTF-8");
  }
  const std::shared_ptr<void> converter(opened, iconv_close);
  return input([wide = std::move(wide), converter](std::span<char> into) mutable {
    constexpr std::size_t mark_and_longest_character = 6;
    const std::string_view next = wide.peek(mark_and_longest_character);
    char* in = const_cast<char*>(next.data());
    char* out = into.data();
    std::size_t unread = next.size();
    std::size_t room = into.size();
    if (iconv(converter.get(), &in, &unread, &out, &room) == SIZE_MAX && errno == EILSEQ) {
      throw trace::format_error("its UTF-16 text is damaged; save it again, as UTF-8");
    }
    wide.skip(next.size() - unread);
    return into.size() - room;
  });
}

}  // namespace

bool is_gzip(input& raw) { return raw.peek(gzip_magic.size()).starts_with(gzip_magic); }

input decompressed(input raw) {
  if (!is_gzip(raw)) return raw;
  return input([reader = std::make_shared<gzip_reader>(std::move(raw))](std::span<char> into) {
    return reader->read(into);
  });
}

input as_utf8(input text) {
  const std::string_view start = text.peek(3);
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    return from_utf16(std::move(text));
  }
  if (start.starts_with("\xef\xbb\xbf")) text.skip(3);
  return text;
}

}  // namespace headrace::import
