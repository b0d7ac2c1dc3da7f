// DEFINE: %{place} = stickle-opt -place='nnpa=z16 placement=all'
// RUN: %{place} %s | FileCheck %s
// Each edit leaves steps that are no log-softmax. The tensor is square, so their types still agree.
// DEFINE: %{declines} = %{place} | FileCheck %s --check-prefix=DECLINED
// RUN: sed '/^  %%y = /s/#row/#column/' %s | %{declines}
// RUN: sed '/^  %%shifted = /s/#row/#column/' %s | %{declines}
// RUN: sed 's/constant dense<0.0>/constant dense<1.0>/' %s | %{declines}
// RUN: sed 's/subf %%s, %%l/subf %%l, %%s/' %s | %{declines}
// A node is placed by itself, so its steps do not merge with those of another.
// RUN: sed 's/^#last = .*/#last = loc(#nn.node<1, "other", "Sub">)/' %s | %{declines}

// CHECK: "zhigh.Softmax"({{.*}}) <{act_func = "ACT_LOG"}>
// CHECK-NOT: linalg.generic

// DECLINED-NOT: zhigh.Softmax
// DECLINED: math.exp
// DECLINED-NOT: zhigh.Softmax
#node = loc(#nn.node<0, "scores", "LogSoftmax">)
// The steps need not have one location.
#last = loc(fused[#node, "elsewhere"])
#each = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>
#same = affine_map<(i) -> (i)>
!matrix = tensor<8x8xf32>
!vector = tensor<8xf32>
func.func @main(%x: !matrix) -> !matrix {
  %lowest = arith.constant dense<0xFF800000> : !vector
  %zeros = arith.constant dense<0.0> : !vector
  %matrix = tensor.empty() : !matrix
  %vector = tensor.empty() : !vector
  %max = linalg.generic {indexing_maps = [#each, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !matrix) outs(%lowest : !vector) {
  ^bb0(%a: f32, %total: f32):
    %r = arith.maximumf %total, %a : f32
    linalg.yield %r : f32
  } -> !vector loc(#node)
  %shifted = linalg.generic {indexing_maps = [#each, #row, #each], iterator_types = ["parallel", "parallel"]}
      ins(%x, %max : !matrix, !vector) outs(%matrix : !matrix) {
  ^bb0(%a: f32, %m: f32, %out: f32):
    %r = arith.subf %a, %m : f32
    linalg.yield %r : f32
  } -> !matrix loc(#node)
  %powers = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%shifted : !matrix) outs(%matrix : !matrix) {
  ^bb0(%a: f32, %out: f32):
    %r = math.exp %a : f32
    linalg.yield %r : f32
  } -> !matrix loc(#node)
  %sum = linalg.generic {indexing_maps = [#each, #row], iterator_types = ["parallel", "reduction"]}
      ins(%powers : !matrix) outs(%zeros : !vector) {
  ^bb0(%a: f32, %total: f32):
    %r = arith.addf %a, %total : f32
    linalg.yield %r : f32
  } -> !vector loc(#node)
  %log = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%sum : !vector) outs(%vector : !vector) {
  ^bb0(%a: f32, %out: f32):
    %r = math.log %a : f32
    linalg.yield %r : f32
  } -> !vector loc(#node)
  %y = linalg.generic {indexing_maps = [#each, #row, #each], iterator_types = ["parallel", "parallel"]}
      ins(%shifted, %log : !matrix, !vector) outs(%matrix : !matrix) {
  ^bb0(%s: f32, %l: f32, %out: f32):
    %r = arith.subf %s, %l : f32
    linalg.yield %r : f32
  } -> !matrix loc(#last)
  return %y : !matrix
}
