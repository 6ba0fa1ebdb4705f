#include "runtime/Command/ColumnOptions.h"

#include <CLI/CLI.hpp>

namespace cogway::runtime {

void addColumnOptions(CLI::App &command, RunOptions &options) {
  CLI::Option *source = command
                            .add_option("--source-lang", options.sourceLanguage,
                                        "The suffix of the files to translate "
                                        "from, or that text's key in a row")
                            ->type_name("NAME");
  command
      .add_option("--target-lang", options.targetLanguage,
                  "The same for the language to translate into")
      ->type_name("NAME")
      ->needs(source);
}

} // namespace cogway::runtime
