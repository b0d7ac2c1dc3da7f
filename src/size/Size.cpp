// The algebra of sizes. SizeOf.cpp reads them from the IR.
#include "size/SizeAtom.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <numeric>

namespace stickle::nn {
namespace {

/// No dimension comes near this, and exporters write larger numbers to mean "to the end".
constexpr int64_t kBeyondAnySize = int64_t{1} << 60;
/// Merging two quotients adds up to their divisor to the dividend, which must not overflow.
constexpr int64_t kMaxMergedDivisor = 1 << 30;

int64_t wrappingSum(int64_t lhs, int64_t rhs) { return uint64_t(lhs) + uint64_t(rhs); }
int64_t wrappingProduct(int64_t lhs, int64_t rhs) { return uint64_t(lhs) * uint64_t(rhs); }

} // namespace

Size::Size(int64_t constant) { add({constant, {}}); }
Size::Size(Atom atom) {
  atom.summarize();
  add({1, {std::make_shared<const Atom>(std::move(atom))}});
}
Size Size::symbol(Value value) { return Size(Atom{.kind = Atom::Symbol, .value = value}); }

bool Size::Term::hasFactorsOf(const Term &other) const {
  return std::ranges::is_permutation(factors, other.factors,
                                     [](const AtomRef &a, const AtomRef &b) { return *a == *b; });
}

std::optional<Size::Term> Size::Term::dividedBy(const Term &divisor) const {
  if (divisor.coefficient == -1 || coefficient % divisor.coefficient != 0)
    return std::nullopt;
  Term quotient{coefficient / divisor.coefficient, factors};
  for (const AtomRef &factor : divisor.factors) {
    auto *match = llvm::find_if(quotient.factors, [&](const AtomRef &a) { return *a == *factor; });
    if (match == quotient.factors.end())
      return std::nullopt;
    quotient.factors.erase(match);
  }
  return quotient;
}

void Size::add(const Term &term) {
  auto *like = llvm::find_if(terms, [&](const Term &own) { return own.hasFactorsOf(term); });
  if (like == terms.end()) {
    if (term.coefficient != 0)
      terms.push_back(term);
    return;
  }
  like->coefficient = wrappingSum(like->coefficient, term.coefficient);
  if (like->coefficient == 0)
    terms.erase(like);
}

Size operator+(const Size &lhs, const Size &rhs) {
  Size sum;
  sum.terms.reserve(lhs.terms.size() + rhs.terms.size());
  sum.terms.append(lhs.terms);
  for (const Size::Term &term : rhs.terms)
    sum.add(term);
  return sum;
}

Size operator*(const Size &lhs, const Size &rhs) {
  // Multiplied out, a product of n sums would have 2^n terms.
  using Atom = Size::Atom;
  size_t left = lhs.terms.size(), right = rhs.terms.size();
  if (left * right > 1 && !lhs.constant() && !rhs.constant() &&
      right * Atom::countParts(lhs) + left * Atom::countParts(rhs) > Atom::kMaxParts / 2)
    return Size(Atom{.kind = Atom::Product, .lhs = lhs, .rhs = rhs});
  Size result;
  result.terms.reserve(left * right);
  for (const Size::Term &a : lhs.terms) {
    for (const Size::Term &b : rhs.terms) {
      Size::Term term{wrappingProduct(a.coefficient, b.coefficient), a.factors};
      term.factors.append(b.factors);
      result.add(term);
    }
  }
  return result;
}

bool operator==(const Size &lhs, const Size &rhs) {
  return std::ranges::is_permutation(lhs.terms, rhs.terms, [](const auto &a, const auto &b) {
    return a.coefficient == b.coefficient && a.hasFactorsOf(b);
  });
}

Size Size::floorDiv(const Size &divisor) const {
  std::optional<int64_t> fixed = divisor.constant();
  if (fixed && *fixed <= 1)
    return *this;

  // Take out each multiple of the divisor that appears whole.
  Size quotient, rest = *this;
  for (const Term &term : terms) {
    std::optional<Term> part = term.dividedBy(divisor.terms.front());
    if (!part)
      continue;
    Size remainder = rest - Size(*part) * divisor;
    if (remainder.terms.size() + divisor.terms.size() > rest.terms.size())
      continue;
    quotient.add(*part);
    rest = remainder;
  }
  if (rest == 0)
    return quotient;
  // The normal form's offset could overflow with a huge divisor.
  if (!fixed || (*fixed >= kBeyondAnySize && !rest.constant()))
    return quotient + Size(Atom{.kind = Atom::FloorDiv, .lhs = rest, .rhs = divisor});

  // The normal form over a constant has no common factor and an offset below the divisor.
  int64_t offset = 0, common = *fixed;
  for (const Term &term : rest.terms) {
    if (term.factors.empty())
      offset = term.coefficient;
    else
      common = std::gcd(common, term.coefficient % *fixed);
  }
  quotient += llvm::divideFloorSigned(offset, *fixed);
  Size reduced = llvm::mod(offset, *fixed) / common;
  for (const Term &term : rest.terms)
    if (!term.factors.empty())
      reduced.add({term.coefficient / common, term.factors});
  if (reduced.constant())
    return quotient;

  // A quotient of a quotient is one quotient, so an image's size stays short through its strides.
  int64_t outer = *fixed / common, shift = llvm::mod(offset, *fixed) / common;
  Size unshifted = reduced - shift;
  if (const Atom *inner = unshifted.asAtom(); inner && inner->kind == Atom::FloorDiv)
    if (std::optional<int64_t> first = inner->rhs.constant();
        first && *first <= kMaxMergedDivisor / outer)
      return quotient + (inner->lhs + shift * *first).floorDiv(*first * outer);
  return quotient + Size(Atom{.kind = Atom::FloorDiv, .lhs = reduced, .rhs = outer});
}

Size Size::ceilDiv(const Size &divisor) const {
  // Taking 1 from the most negative number would wrap around.
  if (constant() && divisor.constant())
    return llvm::divideCeilSigned(*constant(), std::max<int64_t>(*divisor.constant(), 1));
  return (*this - 1).floorDiv(divisor) + 1;
}

bool Size::isKnownAtMost(const Size &other) const {
  std::optional<int64_t> low = constant(), high = other.constant();
  if (low && high)
    return *low <= *high;
  if ((low && *low <= -kBeyondAnySize) || (high && *high >= kBeyondAnySize))
    return true;
  if ((low && *low >= kBeyondAnySize) || (high && *high <= -kBeyondAnySize))
    return false;
  if (const Atom *atom = asAtom(); atom && atom->kind == Atom::Min)
    if (atom->lhs.isKnownAtMost(other) || atom->rhs.isKnownAtMost(other))
      return true;
  if (const Atom *atom = other.asAtom(); atom && atom->kind == Atom::Max)
    if (isKnownAtMost(atom->lhs) || isKnownAtMost(atom->rhs))
      return true;
  return (other - *this).isKnownNonNegative();
}

Size Size::min(const Size &lhs, const Size &rhs) {
  if (lhs.isKnownAtMost(rhs))
    return lhs;
  if (rhs.isKnownAtMost(lhs))
    return rhs;
  return Size(Atom{.kind = Atom::Min, .lhs = lhs, .rhs = rhs});
}

Size Size::max(const Size &lhs, const Size &rhs) {
  if (lhs.isKnownAtMost(rhs))
    return rhs;
  if (rhs.isKnownAtMost(lhs))
    return lhs;
  return Size(Atom{.kind = Atom::Max, .lhs = lhs, .rhs = rhs});
}

Size Size::broadcast(const Size &lhs, const Size &rhs) {
  // Whether `whole` is 1 only where `part` is, so that it is the result wherever the two broadcast.
  auto absorbs = [](const Size &whole, const Size &part) {
    if (whole == part || part == 1 || (whole.constant() && whole != 1))
      return true;
    if (const Atom *atom = whole.asAtom(); atom && atom->kind == Atom::Broadcast)
      return atom->lhs == part || atom->rhs == part;
    const Atom *atom = part.asAtom();
    return atom && atom->kind == Atom::Min &&
           ((atom->lhs == whole && atom->rhs.constant() >= 1) ||
            (atom->rhs == whole && atom->lhs.constant() >= 1));
  };
  if (absorbs(lhs, rhs))
    return lhs;
  if (absorbs(rhs, lhs))
    return rhs;
  return Size(Atom{.kind = Atom::Broadcast, .lhs = lhs, .rhs = rhs});
}

std::optional<int64_t> Size::constant() const {
  if (terms.empty())
    return 0;
  if (terms.size() == 1 && terms.front().factors.empty())
    return terms.front().coefficient;
  return std::nullopt;
}

const Size::Atom *Size::asAtom() const {
  if (terms.size() != 1 || terms.front().coefficient != 1 || terms.front().factors.size() != 1)
    return nullptr;
  return terms.front().factors.front().get();
}

void Size::Atom::summarize() {
  // Sums, since the order of terms, factors and operands makes no difference.
  hash = llvm::hash_combine(kind, value, axis);
  for (const Size *operand : {&lhs, &rhs}) {
    for (const Term &term : operand->terms) {
      size_t factors = 0;
      for (const AtomRef &factor : term.factors)
        factors += factor->hash;
      hash += llvm::hash_combine(kind, term.coefficient, factors);
    }
  }
  parts = 1 + countParts(lhs) + countParts(rhs);

  bool left = lhs.isKnownNonNegative(), right = rhs.isKnownNonNegative();
  isKnownNonNegative = value              ? kind == Dimension
                       : kind == FloorDiv ? left
                       : kind == Max      ? left || right
                                          : left && right;
}

size_t Size::Atom::countParts(const Size &size) {
  size_t parts = size.terms.size();
  for (const Term &term : size.terms)
    for (const AtomRef &factor : term.factors)
      parts += factor->parts;
  return parts;
}

bool Size::isKnownNonNegative() const {
  return llvm::all_of(terms, [](const Term &term) {
    return term.coefficient > 0 &&
           llvm::all_of(term.factors, [](const AtomRef &a) { return a->isKnownNonNegative; });
  });
}

bool Size::dependsOn(Value symbol) const {
  return llvm::any_of(terms, [&](const Term &term) {
    return llvm::any_of(term.factors, [&](const AtomRef &a) { return a->dependsOn(symbol); });
  });
}

std::optional<Size> Size::strideAlong(Value symbol) const {
  Term unit = Size::symbol(symbol).terms.front();
  Size stride;
  for (const Term &term : terms) {
    std::optional<Term> part = term.dividedBy(unit);
    if (Size(part.value_or(term)).dependsOn(symbol))
      return std::nullopt;
    if (part)
      stride.add(*part);
  }
  return stride;
}

Size Size::mapLeaves(function_ref<Size(const Atom &)> replace) const {
  auto mapAtom = [&](const Atom &atom) {
    if (atom.value)
      return replace(atom);
    Size lhs = atom.lhs.mapLeaves(replace), rhs = atom.rhs.mapLeaves(replace);
    if (atom.kind == Atom::FloorDiv)
      return lhs.floorDiv(rhs);
    if (atom.kind == Atom::Broadcast)
      return broadcast(lhs, rhs);
    if (atom.kind == Atom::Product)
      return lhs * rhs;
    return atom.kind == Atom::Min ? min(lhs, rhs) : max(lhs, rhs);
  };
  Size sum;
  for (const Term &term : terms) {
    Size part = term.coefficient;
    for (const AtomRef &factor : term.factors)
      part *= mapAtom(*factor);
    sum += part;
  }
  return sum;
}

Size Size::substitute(function_ref<Size(Value)> replace) const {
  return mapLeaves([&](const Atom &leaf) {
    return leaf.kind == Atom::Symbol ? replace(leaf.value) : Size(leaf);
  });
}

Size Size::substituteDimensions(function_ref<Size(Value, unsigned)> replace) const {
  return mapLeaves([&](const Atom &leaf) {
    return leaf.kind == Atom::Dimension ? replace(leaf.value, leaf.axis) : Size(leaf);
  });
}

int64_t Size::estimate(int64_t unknown) const {
  return *mapLeaves([&](const Atom &) { return Size(unknown); }).constant();
}

Value Size::Atom::build(ImplicitLocOpBuilder &builder) const {
  if (value)
    return kind == Symbol ? value : tensor::DimOp::create(builder, value, axis);
  Value a = lhs.build(builder), b = rhs.build(builder);
  if (kind == FloorDiv && !rhs.constant())
    b = arith::MaxSIOp::create(builder, b, Size(1).build(builder));
  if (kind == FloorDiv)
    return arith::FloorDivSIOp::create(builder, a, b);
  if (kind == Product)
    return arith::MulIOp::create(builder, a, b);
  if (kind == Min)
    return arith::MinSIOp::create(builder, a, b);
  if (kind == Max)
    return arith::MaxSIOp::create(builder, a, b);
  Value isOne = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, a, Size(1).build(builder));
  return arith::SelectOp::create(builder, isOne, b, a);
}

Value Size::build(ImplicitLocOpBuilder &builder) const {
  // The terms of an index mostly have the same sizes as factors.
  SmallVector<std::pair<const Atom *, Value>> built;
  auto buildOnce = [&](const Atom &atom) {
    for (auto [known, value] : built)
      if (*known == atom)
        return value;
    return built.emplace_back(&atom, atom.build(builder)).second;
  };
  Value sum;
  for (const Term &term : terms) {
    Value part;
    auto multiply = [&](Value factor) {
      part = part ? arith::MulIOp::create(builder, part, factor) : factor;
    };
    for (const AtomRef &factor : term.factors)
      multiply(buildOnce(*factor));
    if (!part || term.coefficient != 1)
      multiply(arith::ConstantIndexOp::create(builder, term.coefficient));
    sum = sum ? arith::AddIOp::create(builder, sum, part) : part;
  }
  return sum ? sum : arith::ConstantIndexOp::create(builder, 0);
}

OpFoldResult Size::fold(ImplicitLocOpBuilder &builder) const {
  if (std::optional<int64_t> fixed = constant())
    return builder.getIndexAttr(*fixed);
  return build(builder);
}

Size materialize(ImplicitLocOpBuilder &builder, const Size &size) {
  return size.constant() ? size : Size::symbol(size.build(builder));
}

} // namespace stickle::nn
