#include "runtime/Eager/DumpFile.h"

#include "runtime/Weights/States.h"

#include <algorithm>

namespace cogway::runtime {

void DumpFile::addTensor(TensorInfo tensor, int64_t elementBytes) {
  if (int64_t count = ++counts[tensor.name]; count > 1)
    tensor.name += "@" + std::to_string(count);
  items.push_back({std::move(tensor), elementBytes, spool.size()});
}

void DumpFile::write(const std::filesystem::path &path,
                     const Metadata &metadata) {
  // With the widest elements first, every tensor is aligned.
  std::ranges::sort(items, {}, [](const Item &item) {
    return std::pair(-item.elementBytes, item.start);
  });
  std::vector<TensorInfo> tensors;
  tensors.reserve(items.size());
  for (const Item &item : items)
    tensors.push_back(item.tensor);

  createFolder(path.parent_path());
  AtomicFile file(path);
  file.write(makeSafetensorsHeader(tensors, metadata));
  std::vector<std::byte> piece;
  for (const Item &item : items) {
    for (int64_t done = 0; done < item.tensor.bytes; done += kPieceBytes) {
      piece.resize(std::min(kPieceBytes, item.tensor.bytes - done));
      spool.read(item.start + done, piece);
      file.write(asChars(std::span(piece)));
    }
  }
  file.commit();
}

} // namespace cogway::runtime
