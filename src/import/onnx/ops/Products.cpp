#include "import/onnx/ops/Products.h"

#include "import/onnx/ops/OperatorTables.h"
#include "import/onnx/ops/Quantization.h"
#include "import/onnx/values/Loops.h"

namespace stickle::onnx {
namespace {

/// Gemm's factors are floats even where its operands are integers.
Tensor scaled(const Tensor &tensor, double factor) {
  if (tensor.dtype().isFloat() || factor == 1)
    return tensor * factor;
  return (tensor.to(DType::Float64) * factor).to(tensor.dtype());
}

Tensor gemm(Node &node) {
  node.ignore({"broadcast"});
  Tensor a = node.opset < 29 ? node[0].expectRank(2, "A") : node[0].expectRankAtLeast(1, "A");
  Tensor b = node[1].expectRank(2, "B");
  Tensor result = matmul(a, b, {node.flag("transA"), node.flag("transB")});
  result = scaled(result, node.real("alpha", 1));
  if (double beta = node.real("beta", 1); node.has(2) && beta != 0)
    result = result + broadcastOperand(scaled(node[2], beta), result.shape()).tensor;
  return result.to(a.dtype());
}

/// An operand of Einsum with a label for each axis. The axes of an ellipsis get labels that come
/// before any letter, and that line up from the right.
struct Term {
  Tensor tensor;
  std::string labels;
};

constexpr char kLastEllipsisLabel = 'A' - 1;

std::string expandLabels(StringRef written, int64_t ellipsisRank) {
  auto [before, after] = written.split("...");
  if (!llvm::all_of((before + after).str(), llvm::isAlpha))
    refuse("'{0}' is not a term of an equation", written);
  std::string labels = before.str();
  for (int64_t left = written.contains("...") ? ellipsisRank : 0; left > 0; --left)
    labels += char(kLastEllipsisLabel + 1 - left);
  return labels + after.str();
}

/// Multiplies one or two terms, and sums over the labels that are not in `kept`.
Term combine(ArrayRef<Term> terms, const std::string &kept, const std::map<char, Size> &sizes) {
  std::string order = kept;
  SmallVector<Operand> operands;
  for (const Term &term : terms) {
    Shape wanted;
    Subscripts subscripts;
    for (char label : term.labels) {
      if (!llvm::is_contained(order, label))
        order += label;
      wanted.push_back(sizes.at(label));
      subscripts.push_back(loop(order.find(label)));
    }
    Operand operand = broadcastOperand(term.tensor, wanted);
    for (AffineExpr &subscript : operand.subscripts)
      subscript = subscript.replaceDims(subscripts);
    operands.push_back(operand);
  }
  Shape loops = llvm::map_to_vector<4>(order, [&](char label) { return sizes.at(label); });
  Subscripts result = loopRange(0, kept.size());
  if (operands.size() == 2)
    return {contract(loops, operands[0], operands[1], result), kept};
  if (order == kept)
    return {rearrange(loops, operands[0]), kept};
  return {sumOver(loops, operands[0], result), kept};
}

Tensor einsum(Node &node) {
  std::string equation = node.text("equation").str();
  llvm::erase(equation, ' ');
  auto [inputs, output] = StringRef(equation).split("->");
  auto written = llvm::to_vector(llvm::split(inputs, ","));
  if (written.size() != node.inputCount())
    refuse("the equation has {0} terms for {1} inputs", written.size(), node.inputCount());

  SmallVector<Term> terms;
  std::map<char, Size> sizes;
  std::string all;
  int64_t ellipsisRank = 0;
  for (auto [text, tensor] : llvm::zip_equal(written, node.inputs())) {
    int64_t unnamed = tensor.rank() - llvm::count_if(text, llvm::isAlpha);
    ellipsisRank = std::max(ellipsisRank, unnamed);
    std::string labels = expandLabels(text, unnamed);
    tensor.expectRank(labels.size(), "the input for '" + text.str() + "'");
    for (auto [label, size] : llvm::zip_equal(labels, tensor.shape()))
      sizes[label] = broadcastSizes(sizes.try_emplace(label, 1).first->second, size);
    terms.push_back({tensor, labels});
    all += labels;
  }

  std::string result = expandLabels(output, ellipsisRank);
  if (!StringRef(equation).contains("->"))
    for (char label : llvm::make_first_range(sizes))
      if (label <= kLastEllipsisLabel || llvm::count(all, label) == 1)
        result += label;
  for (char label : result)
    if (!sizes.contains(label) || llvm::count(result, label) > 1)
      refuse("the result's label '{0}' is repeated, or is in no input", label);

  while (terms.size() > 2) {
    std::string later = result, kept;
    for (const Term &term : llvm::drop_begin(terms, 2))
      later += term.labels;
    for (char label : terms[0].labels + terms[1].labels)
      if (llvm::is_contained(later, label) && !llvm::is_contained(kept, label))
        kept += label;
    terms[1] = combine(ArrayRef(terms).take_front(2), kept, sizes);
    terms[1].tensor = terms[1].tensor.to(node[0].dtype());
    terms.erase(terms.begin());
  }
  return combine(terms, result, sizes).tensor.to(node[0].dtype());
}

/// Eliminates the entries below one pivot, and gives the factor that the determinant gains.
Scalar eliminate(const Buffer &work, const Scalar &matrix, const Scalar &step, const Size &order) {
  auto at = [&](const Scalar &row, const Scalar &column) { return work.at({matrix, row, column}); };
  Size below = order - step.size() - 1;
  Scalar best = accumulate(below, {step}, [&](const Scalar &i, const Scalars &sofar) {
    Scalar row = step + 1 + i;
    return Scalars{select(abs(at(row, step)) > abs(at(sofar[0], step)), row, sofar[0])};
  })[0];
  forEach(order, [&](const Scalar &column) {
    Scalar displaced = at(step, column);
    work.set({matrix, step, column}, at(best, column));
    work.set({matrix, best, column}, displaced);
  });
  Scalar pivot = at(step, step);
  forEach(below, [&](const Scalar &i) {
    Scalar row = step + 1 + i, ratio = select(pivot == 0, 0, at(row, step) / pivot);
    forEach(order, [&](const Scalar &column) {
      work.set({matrix, row, column}, at(row, column) - ratio * at(step, column));
    });
  });
  return select(best == step, pivot, -pivot);
}

Tensor determinant(Node &node) {
  Tensor input = node[0].expectRankAtLeast(2, "the input");
  Size order = input.dim(-1), count = nn::product(input.dims(0, -2));
  Tensor work = input.expectDim(-2, order, "the input").reshape({count, order, order});
  Tensors results =
      sequentially({work.to(DType::Float64), empty(count, input.dtype())}, [&](Buffers &out) {
        forEachOnThreads(count, [&](Scalars at) {
          const Scalar &matrix = at[0];
          auto step = [&](const Scalar &pivot, const Scalars &product) {
            return Scalars{product[0] * eliminate(out[0], matrix, pivot, order)};
          };
          out[1].set(matrix, accumulate(order, {Scalar(1).to(DType::Float64)}, step)[0]);
        });
      });
  return results[1].reshape(input.dims(0, -2));
}

} // namespace

Tensor matmul(const Tensor &lhs, const Tensor &rhs, Transposed transposed) {
  lhs.expectRankAtLeast(1, "the first factor");
  rhs.expectRankAtLeast(1, "the second factor");
  if (lhs.rank() == 1)
    return matmul(lhs.unsqueeze(0), rhs, {false, transposed.rhs})
        .squeeze(rhs.rank() == 1 ? -1 : -2);
  if (rhs.rank() == 1)
    return matmul(lhs, rhs.unsqueeze(1), {transposed.lhs, false}).squeeze(-1);

  int64_t lhsInner = transposed.lhs ? -2 : -1, rhsInner = transposed.rhs ? -1 : -2;
  if (auto product = matchIntegerProduct(lhs, rhs, transposed.rhs ? -2 : -1, rhs.dim(rhsInner)))
    return matmul(product->input, product->weights, transposed).to(product->scale.dtype()) *
           product->scale;

  Size left = lhs.dim(lhsInner), right = rhs.dim(rhsInner), inner = right.constant() ? right : left;
  require(Scalar(left) == right, "the inner sizes {} and {} differ", {left, right});
  Shape batch = broadcastShapes(lhs.dims(0, -2), rhs.dims(0, -2));
  Operand a = broadcastOperand(lhs.splitAxis(lhsInner, inner), batch, 2);
  Operand b = broadcastOperand(rhs.splitAxis(rhsInner, inner), batch, 2);
  AffineExpr m = loop(batch.size()), n = loop(batch.size() + 1), k = loop(batch.size() + 2);
  a.subscripts.append({transposed.lhs ? k : m, transposed.lhs ? m : k});
  b.subscripts.append({transposed.rhs ? n : k, transposed.rhs ? k : n});
  Shape own{lhs.dim(transposed.lhs ? -1 : -2), rhs.dim(transposed.rhs ? -2 : -1), inner};
  return contract(join({batch, own}), a, b, loopRange(0, batch.size() + 2));
}

const OperatorTable kProductOperators = {
    {"Det", 11, determinant},
    {"Einsum", 12, einsum},
    {"Gemm", 1, gemm},
    {"MatMul", 1, [](Node &node) { return matmul(node[0], node[1]).to(node[0].dtype()); }},
};

} // namespace stickle::onnx
