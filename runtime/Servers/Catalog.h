// Which server holds what, as the programs in a trainer say.

#ifndef COGWAY_RUNTIME_SERVERS_CATALOG_H
#define COGWAY_RUNTIME_SERVERS_CATALOG_H

#include "runtime/Program/Program.h"
#include "runtime/Weights/Blocks.h"

#include <map>
#include <string>
#include <vector>

namespace cogway::runtime {

struct ServedBlock {
  size_t server;
  /// Its place among that server's states.
  uint32_t number;
  const schema::State *state;
  BlockRows rows;
  /// Null if the loss does not depend on it.
  const schema::State *inbox;
};

class Catalog {
public:
  /// Fails unless the blocks of each parameter tile it.
  explicit Catalog(const Program &trainer);

  const std::vector<Program> &getServers() const { return servers; }
  /// Each parameter's blocks, in order of their first rows.
  using Parameters = std::map<std::string_view, std::vector<ServedBlock>>;
  const Parameters &getParameters() const { return parameters; }
  /// Fails if there is no such parameter.
  const std::vector<ServedBlock> &getBlocks(std::string_view parameter) const;

  /// How many rounds of sums come before an update.
  int countStages() const { return stages; }
  /// Tells this program, and this version of the messages, from any other.
  std::string getIdentity(std::string_view secret) const;

private:
  Program trainer;
  std::vector<Program> servers;
  Parameters parameters;
  int stages = 0;
};

/// The entry point of that stage, before the last. A server may lack it.
std::string nameMeasure(int stage);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_CATALOG_H
