#include "runtime/Records/RecordFile.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"

#include <crcutil/generic_crc.h>
#include <zlib.h>

#include <bit>
#include <cerrno>
#include <utility>

namespace cogway::runtime {
namespace {

/// Far above any example, and low enough to allocate.
constexpr uint64_t kLongestRecord = 1 << 30;

uint32_t computeChecksum(std::string_view bytes) {
  constexpr uint32_t kCastagnoli = 0x82f63b78;
  constexpr uint32_t kMask = 0xa282ead8;
  using Word = crcutil::uint64;
  static const crcutil::GenericCrc<Word, uint32_t, Word, 4> kCrc(kCastagnoli,
                                                                 32, true);
  auto crc =
      static_cast<uint32_t>(kCrc.CrcDefault(bytes.data(), bytes.size(), 0));
  return std::rotr(crc, 15) + kMask;
}

template <typename T>
std::string_view viewBytes(const T &value) {
  return asChars(std::span(&value, 1));
}

struct [[gnu::packed]] Header {
  uint64_t length;
  uint32_t checksum;

  static Header of(uint64_t length) {
    return {length, computeChecksum(viewBytes(length))};
  }
  bool isIntact() const { return of(length).checksum == checksum; }
};

} // namespace

RecordReader::RecordReader(std::filesystem::path path)
    : path(std::move(path)), file(gzopen(this->path.c_str(), "rbe"), gzclose) {
  if (!file)
    failWithErrno("open", this->path.native());
  gzbuffer(file.get(), 128 << 10);
}

bool RecordReader::recognizes(const std::filesystem::path &path) {
  Header header{};
  return gzread(RecordReader(path).file.get(), &header, sizeof header) ==
             sizeof header &&
         header.isIntact();
}

std::string RecordReader::getPlace() const {
  return fmt::format("{}: record {}", path.native(), number);
}

size_t RecordReader::readBytes(void *bytes, size_t count) {
  size_t length = gzfread(bytes, 1, count, file.get());
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO)
    failWithErrno("read", getPlace());
  if (status != Z_OK && length < count)
    fail("{}: the gzip stream is {}", getPlace(),
         status == Z_BUF_ERROR ? "cut short" : "damaged");
  return length;
}

bool RecordReader::read(std::string &record) {
  ++number;
  auto require = [&](bool condition, std::string_view fault) {
    if (!condition)
      fail("{}: {}", getPlace(), fault);
  };
  constexpr std::string_view kCutShort =
      "the file is truncated: it ends inside the record";

  Header header{};
  size_t headerBytes = readBytes(&header, sizeof header);
  if (headerBytes == 0)
    return false;
  require(headerBytes == sizeof header, kCutShort);
  require(header.isIntact(), "the checksum of its length is wrong: the file is "
                             "damaged, or is not a TFRecord file");
  require(header.length <= kLongestRecord, "it is longer than 1 GiB");

  record.resize(header.length);
  uint32_t checksum = 0;
  require(readBytes(record.data(), record.size()) == record.size() &&
              readBytes(&checksum, sizeof checksum) == sizeof checksum,
          kCutShort);
  require(checksum == computeChecksum(record),
          "the checksum of its data is wrong: the file is damaged");
  return true;
}

std::string frameRecord(std::string_view record) {
  return fmt::format("{}{}{}", viewBytes(Header::of(record.size())), record,
                     viewBytes(computeChecksum(record)));
}

} // namespace cogway::runtime
