// The size of a tensor dimension: a polynomial in named, bounded symbols.

#ifndef COGWAY_DIALECTS_TRAIN_DIM_H
#define COGWAY_DIALECTS_TRAIN_DIM_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <compare>
#include <optional>
#include <string>
#include <vector>

namespace cogway::train {

/// A size that is known only at run time, from 0 to `bound`.
struct Symbol {
  static constexpr int64_t kUnbounded = 0;

  std::string name;
  int64_t bound = kUnbounded;

  auto operator<=>(const Symbol &) const = default;
};

/// Kept in one normal form, so that equal sizes compare equal.
class Dim {
public:
  struct Term {
    std::vector<Symbol> symbols;
    int64_t coefficient;

    bool operator==(const Term &) const = default;
  };

  Dim(int64_t size = 0);
  Dim(Symbol symbol);

  llvm::ArrayRef<Term> getTerms() const { return terms; }
  /// The size, if it has no symbols.
  std::optional<int64_t> getStatic() const;
  /// The symbol, if the size is nothing more. Otherwise null.
  const Symbol *getSymbol() const;
  bool isBounded() const;
  /// No value of the symbols gives more: those that add are at their bounds,
  /// and those that subtract are 0. Saturates on overflow.
  int64_t getBound() const;
  /// Whether it may be below 0 with every symbol between 1 and its bound. A
  /// missing bound gets the benefit of the doubt.
  bool canBeNegative() const;
  Dim substitute(llvm::function_ref<Dim(const Symbol &)> replace) const;
  std::string str() const;

  bool operator==(const Dim &) const = default;
  friend Dim operator+(const Dim &lhs, const Dim &rhs);
  friend Dim operator*(const Dim &lhs, const Dim &rhs);
  friend Dim operator-(const Dim &lhs, const Dim &rhs) {
    return lhs + rhs * -1;
  }

private:
  void add(Term term);

  /// Sorted by symbols, the constant last. No coefficient is zero.
  std::vector<Term> terms;
};

using Shape = std::vector<Dim>;

Dim product(llvm::ArrayRef<Dim> dims);

llvm::hash_code hash_value(const Dim &dim);
llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Dim &dim);

} // namespace cogway::train

#endif // COGWAY_DIALECTS_TRAIN_DIM_H
