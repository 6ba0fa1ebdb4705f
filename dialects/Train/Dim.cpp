#include "dialects/Train/Dim.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <algorithm>
#include <limits>

namespace cogway::train {

static int64_t saturate(__int128 value) {
  constexpr int64_t kLimit = std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::clamp<__int128>(value, -kLimit, kLimit));
}

static int64_t multiply(int64_t lhs, int64_t rhs) {
  return saturate(static_cast<__int128>(lhs) * rhs);
}

Dim::Dim(int64_t size) { add({{}, size}); }

Dim::Dim(Symbol symbol) { add({{std::move(symbol)}, 1}); }

void Dim::add(Term term) {
  auto place = llvm::find_if(terms, [&](const Term &other) {
    if (other.symbols.size() != term.symbols.size())
      return other.symbols.size() < term.symbols.size();
    return other.symbols >= term.symbols;
  });
  if (place != terms.end() && place->symbols == term.symbols)
    place->coefficient =
        saturate(static_cast<__int128>(place->coefficient) + term.coefficient);
  else
    place = terms.insert(place, std::move(term));
  if (place->coefficient == 0)
    terms.erase(place);
}

std::optional<int64_t> Dim::getStatic() const {
  if (terms.empty())
    return 0;
  if (terms.front().symbols.empty())
    return terms.front().coefficient;
  return std::nullopt;
}

const Symbol *Dim::getSymbol() const {
  if (terms.size() != 1 || terms[0].coefficient != 1 ||
      terms[0].symbols.size() != 1)
    return nullptr;
  return terms[0].symbols.data();
}

bool Dim::isBounded() const {
  return llvm::all_of(terms, [](const Term &term) {
    return llvm::none_of(term.symbols, [](const Symbol &symbol) {
      return symbol.bound == Symbol::kUnbounded;
    });
  });
}

int64_t Dim::getBound() const {
  __int128 sum = 0;
  for (const Term &term : terms) {
    int64_t value = term.coefficient;
    for (const Symbol &symbol : term.symbols)
      value = multiply(value, term.coefficient > 0 ? symbol.bound : 0);
    sum += value;
  }
  return saturate(sum);
}

bool Dim::canBeNegative() const {
  // With every symbol counted from 0, each term is least at one extreme.
  Dim shifted = substitute([](const Symbol &symbol) {
    return symbol.bound > 1 ? Dim(Symbol{symbol.name, symbol.bound - 1}) + 1
                            : 1;
  });
  return (shifted * -1).getBound() > 0;
}

Dim Dim::substitute(llvm::function_ref<Dim(const Symbol &)> replace) const {
  Dim sum;
  for (const Term &term : terms) {
    Dim value = term.coefficient;
    for (const Symbol &symbol : term.symbols)
      value = value * replace(symbol);
    sum = sum + value;
  }
  return sum;
}

std::string Dim::str() const {
  std::string text;
  llvm::raw_string_ostream(text) << *this;
  return text;
}

Dim operator+(const Dim &lhs, const Dim &rhs) {
  Dim sum = lhs;
  for (const Dim::Term &term : rhs.terms)
    sum.add(term);
  return sum;
}

Dim operator*(const Dim &lhs, const Dim &rhs) {
  Dim result;
  for (const Dim::Term &left : lhs.terms) {
    for (const Dim::Term &right : rhs.terms) {
      Dim::Term term{{}, multiply(left.coefficient, right.coefficient)};
      std::ranges::merge(left.symbols, right.symbols,
                         std::back_inserter(term.symbols));
      result.add(std::move(term));
    }
  }
  return result;
}

Dim product(llvm::ArrayRef<Dim> dims) {
  Dim result = 1;
  for (const Dim &dim : dims)
    result = result * dim;
  return result;
}

llvm::hash_code hash_value(const Dim &dim) {
  llvm::hash_code hash(0);
  for (const Dim::Term &term : dim.getTerms()) {
    hash = llvm::hash_combine(hash, term.coefficient);
    for (const Symbol &symbol : term.symbols)
      hash = llvm::hash_combine(hash, symbol.name, symbol.bound);
  }
  return hash;
}

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Dim &dim) {
  if (dim.getTerms().empty())
    return os << 0;
  for (auto [index, term] : llvm::enumerate(dim.getTerms())) {
    if (term.coefficient < 0)
      os << (index ? " - " : "-");
    else if (index)
      os << " + ";
    llvm::ListSeparator times("*");
    if (std::abs(term.coefficient) != 1 || term.symbols.empty())
      os << times << std::abs(term.coefficient);
    for (const Symbol &symbol : term.symbols) {
      os << times << symbol.name;
      if (symbol.bound != Symbol::kUnbounded)
        os << ':' << symbol.bound;
    }
  }
  return os;
}

} // namespace cogway::train
