// Pools and reductions. The accelerator averages and does not sum, so a sum is a mean times a
// count; the division that usually follows cancels that again.
#include "ir/Generics.h"
#include "lib/nnpa/DLFloat16.h"
#include "nnpa/offload/Costs.h"
#include "nnpa/offload/Image.h"
#include "nnpa/offload/OffloadMatch.h"

namespace stickle::nnpa {
namespace {

using namespace zhigh;

enum class Kind { Sum, Max, Min };

std::optional<Kind> matchKind(linalg::GenericOp op) {
  Block *body = op.getBody();
  Operation *step = body->getTerminator()->getOperand(0).getDefiningOp();
  // A pool has a second input, which only gives the window's sizes.
  Value total = body->getArguments().back();
  if (op.getNumDpsInputs() == 0 || !isa<TensorType>(op.getInputs()[0].getType()) || !step ||
      step->getNumOperands() != 2 || !llvm::is_contained(step->getOperands(), total))
    return std::nullopt;
  Value element = step->getOperand(step->getOperand(0) == total);
  if (auto widening = element.getDefiningOp<arith::ExtFOp>())
    element = widening.getIn();
  std::optional<double> start = numberIn(op.getOutputs()[0]);
  if (element != body->getArgument(0) || !start)
    return std::nullopt;
  if (isa<arith::AddFOp>(step) && *start == 0)
    return Kind::Sum;
  if (isa<arith::MaximumFOp, arith::MaxNumFOp>(step) && *start <= -kDLFloat16Max)
    return Kind::Max;
  if (isa<arith::MinimumFOp, arith::MinNumFOp>(step) && *start >= kDLFloat16Max)
    return Kind::Min;
  return std::nullopt;
}

Value pool(linalg::GenericOp op, Kind kind, const Image &image, Offloader &offloader) {
  // An average leaves the accelerator's own padding out of its count.
  auto [input, attributes] =
      image.stick(offloader, kind == Kind::Max ? std::optional(-HUGE_VAL) : std::nullopt);
  Value result = kind == Kind::Max
                     ? offloader.make<MaxPool2DOp>(input, attributes)
                     : offloader.compute({offloader.make<AvgPool2DOp>(input, attributes),
                                          double(image.kernel()[0] * image.kernel()[1])});
  Loops loops = join({image.positionLoops(), image.channelLoops()});
  return offloader.toResultOf(op, offloader.unstick(result), loops);
}

/// A reduction without windows. Its loops are in the order of the input's axes.
struct Reduction {
  Reduction(linalg::GenericOp op, Kind kind) : op(op), kind(kind), sizes(nn::loopSizesOf(op)) {
    for (unsigned loop : nn::loopsOf(op.getIndexingMapsArray().front()))
      (nn::resultMapOf(op).isFunctionOfDim(loop) ? kept : reduced).push_back(loop);
  }

  Size extent(ArrayRef<unsigned> loops) const {
    return nn::product(llvm::map_to_vector<4>(loops, [&](unsigned loop) { return sizes[loop]; }));
  }
  Value arranged(Offloader &offloader, ArrayRef<unsigned> loops) {
    return arrange(offloader.builder, op.getInputs()[0], op.getIndexingMapsArray().front(), sizes,
                   loops);
  }

  /// Whether the reduced axes can be an image's height and width, with others as its channels.
  bool isSpatial() {
    bool keepsLast =
        !kept.empty() && nn::loopsOf(op.getIndexingMapsArray()[0]).back() == kept.back();
    return kind != Kind::Min && !reduced.empty() && reduced.size() <= 2 &&
           (keepsLast || (reduced.size() == 2 && kept.size() == 2)) &&
           llvm::all_of(reduced, [&](unsigned loop) {
             return sizes[loop].estimate() <= kPoolLimits.wholeInputKernel;
           });
  }

  Value overImages(Offloader &offloader) {
    Loops loops = kept;
    loops.insert(loops.end() - 1, reduced.begin(), reduced.end());
    int64_t height = extent(ArrayRef(reduced).drop_back()).estimate();
    int64_t width = sizes[reduced.back()].estimate();
    Value images =
        reshaped(offloader.builder, arranged(offloader, loops),
                 {extent(ArrayRef(kept).drop_back()), height, width, sizes[kept.back()]});
    images = offloader.stick(images, ZDNN_NHWC);
    Builder &builder = offloader.builder;
    Value result =
        kind == Kind::Sum
            ? offloader.compute({offloader.make<MeanReduce2DOp>(images), double(height * width)})
            : offloader.make<MaxPool2DOp>(
                  images,
                  {builder.getNamedAttr("kernel_shape", builder.getI64ArrayAttr({height, width})),
                   builder.getNamedAttr("strides", builder.getI64ArrayAttr({0, 0})),
                   offloader.word("padding_type", "VALID_PADDING")});
    return offloader.toResultOf(op, offloader.unstick(result), kept);
  }

  Value overRows(Offloader &offloader) {
    Value rows = arranged(offloader, join({kept, reduced}));
    rows = offloader.stickRows(rows, extent(reduced), ZDNN_2D);
    rows =
        kind == Kind::Max ? offloader.make<ReduceMaxOp>(rows) : offloader.make<ReduceMinOp>(rows);
    return offloader.toResultOf(op, offloader.unstick(rows), kept);
  }

  linalg::GenericOp op;
  Kind kind;
  Shape sizes;
  Loops kept, reduced;
};

} // namespace

OffloadMatch matchReduction(linalg::GenericOp op, Level level) {
  std::optional<Kind> kind = matchKind(op);
  if (!kind || nn::loopsOf(op.getIndexingMapsArray().front()).size() != op.getNumLoops())
    return OffloadMatch::refuse("the accelerator has no such reduction");
  Cost nanoseconds = passNanoseconds(Work::Reduction, nn::shapeOf(op.getInputs()[0]), level);
  auto match = [&](auto &&build) -> OffloadMatch {
    return {[=](Offloader &offloader) mutable -> SmallVector<Value> { return {build(offloader)}; },
            nanoseconds};
  };

  if (nn::hasWindow(op.getIndexingMapsArray().front())) {
    std::optional<Image> image = Image::match(op, op->getOpOperand(0), false);
    if (!image || kind == Kind::Min)
      return OffloadMatch::refuse(
          "the accelerator pools by maximum or mean over two axes, undilated, with "
          "windows up to 64 and strides up to 30",
          "a pool within those limits");
    return match([=](Offloader &offloader) { return pool(op, *kind, *image, offloader); });
  }

  Reduction reduction(op, *kind);
  std::optional<int64_t> length = reduction.extent(reduction.reduced).constant();
  if (!length)
    return OffloadMatch::refuse(
        "the sizes that it reduces are not fixed; --dim or --shape can fix them",
        "sizes that do not depend on the data");
  if (reduction.isSpatial())
    return match([=](Offloader &offloader) mutable { return reduction.overImages(offloader); });
  if (kind == Kind::Sum)
    return OffloadMatch::refuse("the accelerator averages only over an image's height and width");
  if (!isAvailable(kind == Kind::Max ? OpKind::ReduceMax : OpKind::ReduceMin, level))
    return OffloadMatch::refuse("the accelerator reduces rows only from the z17 on");
  if (*length > maxShape(level).dim1)
    return OffloadMatch::refuse("its rows are longer than the accelerator's", "shorter rows");
  return match([=](Offloader &offloader) mutable { return reduction.overRows(offloader); });
}

} // namespace stickle::nnpa
