#include "runtime/Command/ColumnOptions.h"

#include <CLI/CLI.hpp>

namespace cogway::runtime {

void addSourcePrefix(CLI::App &command, RunOptions &options) {
  command
      .add_option("--source-prefix", options.columns.sourcePrefix,
                  "Goes before each text to translate, such as T5's "
                  "'translate English to German: '")
      ->type_name("TEXT");
}

void addColumnOptions(CLI::App &command, RunOptions &options) {
  auto addColumn = [&](const char *option, std::string &name,
                       const char *help) {
    // An unset shell variable must not pass for the option's absence.
    command.add_option(option, name, help)
        ->type_name("NAME")
        ->check([](const std::string &given) {
          return given.empty() ? "the column's name is empty" : "";
        });
  };
  ColumnNames &columns = options.columns;
  addColumn("--text-column,--source-column", columns.text,
            "The column of the text, the source or the words to tag. By "
            "default text, source or tokens");
  addColumn("--text-pair-column,--target-column", columns.textPair,
            "That of the second text, or the target. By default text_pair or "
            "target");
  addColumn("--label-column", columns.label,
            "That of the class, the number or the tags. By default label or "
            "ner_tags");
  addColumn("--prompt-column", columns.prompt,
            "That of a language model's prompt, which is not scored. By "
            "default prompt");
  addColumn("--completion-column", columns.completion,
            "That of the text that follows it. By default completion");
  addSourcePrefix(command, options);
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
