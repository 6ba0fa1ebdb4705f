#include "runtime/Checkpoint/Checksum.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Hash.h"

namespace cogway::runtime {

static constexpr const char *kChecksumKey = "checksum";

// The checksum covers the rest of the metadata and then, in order of name, each
// tensor's description and bytes.

static Hasher startChecksum(const Metadata &metadata) {
  Hasher hasher;
  for (const auto &[key, value] : metadata) {
    if (key != kChecksumKey) {
      hasher.addField(key);
      hasher.addField(value);
    }
  }
  return hasher;
}

static void addDescription(Hasher &hasher, const TensorInfo &tensor) {
  hasher.addField(tensor.name);
  hasher.addField(tensor.type);
  hasher.addField(asChars(std::span(tensor.shape)));
}

std::string
writeChecked(const std::filesystem::path &path, Metadata metadata,
             std::span<const TensorInfo> tensors,
             const std::function<void(size_t, const Consumer &)> &produce) {
  Hasher hasher = startChecksum(metadata);
  // A checksum has a fixed length, so the header can be written before it is
  // known.
  auto makeHeader = [&] {
    metadata[kChecksumKey] = hasher.getHex();
    return makeSafetensorsHeader(tensors, metadata);
  };
  AtomicFile file(path);
  file.write(makeHeader());
  for (size_t index = 0; index < tensors.size(); ++index) {
    addDescription(hasher, tensors[index]);
    produce(index, [&](std::string_view piece) {
      hasher.add(piece);
      file.write(piece);
    });
  }
  file.rewriteStart(makeHeader());
  file.commit();
  return hasher.getHex();
}

std::string verifyChecksum(const SafetensorsFile &file) {
  Hasher hasher = startChecksum(file.getMetadata());
  for (const StoredTensor &tensor : file.getTensors()) {
    addDescription(hasher, tensor);
    tensor.stream([&](std::string_view piece) { hasher.add(piece); });
  }
  auto stored = file.getMetadata().find(kChecksumKey);
  if (stored == file.getMetadata().end() || stored->second != hasher.getHex())
    fail("{}: its checksum is wrong", file.getPath().native());
  return stored->second;
}

} // namespace cogway::runtime
