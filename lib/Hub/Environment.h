// The variables of `huggingface_hub`, with its defaults.

#ifndef COGWAY_LIB_HUB_ENVIRONMENT_H
#define COGWAY_LIB_HUB_ENVIRONMENT_H

#include <cstdint>
#include <filesystem>
#include <string>

namespace cogway::hub {

std::filesystem::path getCacheFolder();
bool isOffline();
bool showsProgress();

/// How to reach the hub.
struct Access {
  /// Fails on a value that cannot be used.
  static Access read();

  /// With no slash at its end.
  std::string endpoint;
  /// These three may be empty.
  std::string token, certificateFile, certificateFolder;
  /// How long a query may take, and how long a download may stall.
  int64_t querySeconds = 0, stallSeconds = 0;
};

} // namespace cogway::hub

#endif // COGWAY_LIB_HUB_ENVIRONMENT_H
