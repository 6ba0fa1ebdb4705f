// Brings one file from the hub to the disk.

#ifndef COGWAY_LIB_HUB_DOWNLOAD_H
#define COGWAY_LIB_HUB_DOWNLOAD_H

#include "lib/Hub/Remote.h"

#include <filesystem>

namespace cogway::hub {

/// `blob` appears only when it has the right size and hash. Until then the
/// bytes lie beside it, and a later call goes on from them. The caller holds
/// the blob's lock.
void download(Remote &remote, const RemoteFile &file,
              const std::filesystem::path &blob);

} // namespace cogway::hub

#endif // COGWAY_LIB_HUB_DOWNLOAD_H
