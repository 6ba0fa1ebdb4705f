#include "lib/Hub/Download.h"

#include "runtime/Support/Files.h"
#include "runtime/Support/Stopwatch.h"
#include "runtime/Support/Text.h"

#include <fcntl.h>
#include <openssl/evp.h>

#include <array>

using namespace cogway::runtime;
namespace fs = std::filesystem;

namespace cogway::hub {
namespace {

/// One line for a large file, which a terminal sees fill.
class Progress {
public:
  Progress(const Name &name, const RemoteFile &file)
      : title(fmt::format("downloading {} of {}", file.path, name.repository)),
        size(file.size), isLive(size >= kLarge && showsProgress()) {
    if (size >= kLarge && !isLive)
      note("{} ({})", title, formatBytes(size));
  }
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress() {
    if (shownAt >= 0)
      printDiagnostic("\n");
  }

  void show(int64_t done) {
    double now = stopwatch.getSeconds();
    if (!isLive || (now < shownAt + kInterval && done < size))
      return;
    shownAt = now;
    printDiagnostic(fmt::format("\r{}: {}% of {}\x1b[K", title,
                                100 * done / size, formatBytes(size)));
  }

private:
  static constexpr int64_t kLarge = 1 << 20;
  static constexpr double kInterval = 0.2;

  std::string title;
  int64_t size;
  bool isLive;
  Stopwatch stopwatch;
  double shownAt = -1;
};

/// True also of an etag that is neither kind of hash.
bool hasRightHash(const fs::path &path, const RemoteFile &file) {
  bool isGits = isHex(file.etag, 40);
  if (!isGits && !isHex(file.etag, 64))
    return true;
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX *)> context(EVP_MD_CTX_new(),
                                                              EVP_MD_CTX_free);
  if (!context ||
      !EVP_DigestInit(context.get(), isGits ? EVP_sha1() : EVP_sha256()))
    fail("OpenSSL cannot compute the hash of {}", file.path);
  auto add = [&](std::string_view bytes) {
    EVP_DigestUpdate(context.get(), bytes.data(), bytes.size());
  };
  if (isGits)
    add(fmt::format("blob {}{}", file.size, '\0'));
  MappedFile contents(path);
  contents.stream(contents.getContents(), add);

  std::array<uint8_t, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_DigestFinal(context.get(), digest.data(), &size);
  std::string hex;
  for (uint8_t byte : std::span(digest).first(size))
    hex += fmt::format("{:02x}", byte);
  return hex == file.etag;
}

/// Completes `partial`. Returns false, and removes it, if it turns out wrong.
bool complete(Remote &remote, const RemoteFile &file, const fs::path &partial) {
  OpenFile output(partial, O_WRONLY | O_CREAT);
  auto done = static_cast<int64_t>(fs::file_size(partial));
  Progress progress(remote.getName(), file);
  auto write = [&](int64_t offset, std::string_view bytes) {
    if (offset + std::ssize(bytes) > file.size)
      fail("the server sends more than the {} bytes of {}", file.size,
           file.path);
    output.writeAt(offset, std::as_bytes(std::span(bytes)));
    done = offset + std::ssize(bytes);
    progress.show(done);
  };
  retry(
      [&] {
        if (done < file.size)
          remote.read(file, done, write);
        if (done < file.size)
          throw Unreachable(fmt::format("{} ends after {} of its {} bytes",
                                        file.path, done, file.size),
                            /*mayPass=*/true);
      },
      done);
  if (done > file.size || !hasRightHash(partial, file)) {
    fs::remove(partial);
    return false;
  }
  output.sync();
  return true;
}

} // namespace

void download(Remote &remote, const RemoteFile &file, const fs::path &blob) {
  fs::path partial = blob.native() + ".incomplete";
  // What was wrong the first time may have been left by another run.
  bool isRight = complete(remote, file, partial);
  if (!isRight && !complete(remote, file, partial))
    fail("{} arrived damaged twice: its hash is not {}", file.path, file.etag);
  fs::rename(partial, blob);
}

} // namespace cogway::hub
