// The alphabet of byte-level BPE, which has a visible character for each byte.

#ifndef COGWAY_RUNTIME_TOKENIZER_BYTELEVEL_H
#define COGWAY_RUNTIME_TOKENIZER_BYTELEVEL_H

#include <string>
#include <string_view>

namespace cogway::runtime {

void appendSpelling(std::string &spelling, std::string_view bytes);

/// The reverse. A token with any other character stands for itself.
void appendBytes(std::string &bytes, std::string_view token);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_BYTELEVEL_H
