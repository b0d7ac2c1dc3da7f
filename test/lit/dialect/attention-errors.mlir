// RUN: stickle-opt %s --split-input-file --verify-diagnostics

func.func @f(%q: tensor<1x4x3x16xf32>, %k: tensor<1x3x40x16xf32>, %start: tensor<1x3x4x16xf32>) {
  // expected-error @+1 {{cannot share 3 heads among 4}}
  %y = nn.attention %q, %k, %k zeroed none outs(%start) {
  ^bb0(%product: f32):
    nn.score %product : f32
  } : (tensor<1x4x3x16xf32>, tensor<1x3x40x16xf32>, tensor<1x3x40x16xf32>, tensor<1x3x4x16xf32>)
      -> tensor<1x3x4x16xf32>
  return
}

// -----

func.func @f(%q: tensor<1x4x3x16xf32>, %k: tensor<1x2x40x8xf32>, %start: tensor<1x3x4x16xf32>) {
  // expected-error @+1 {{needs the keys to be}}
  %y = nn.attention %q, %k, %k zeroed none outs(%start) {
  ^bb0(%product: f32):
    nn.score %product : f32
  } : (tensor<1x4x3x16xf32>, tensor<1x2x40x8xf32>, tensor<1x2x40x8xf32>, tensor<1x3x4x16xf32>)
      -> tensor<1x3x4x16xf32>
  return
}

// -----

func.func @f(%q: tensor<1x4x3x16xf32>, %k: tensor<1x2x40x16xf32>, %start: tensor<1x3x4x16xf32>) {
  // expected-error @+1 {{needs a body from a product}}
  %y = nn.attention %q, %k, %k zeroed none outs(%start) {
  ^bb0(%product: f32, %term: f32):
    nn.score %product : f32
  } : (tensor<1x4x3x16xf32>, tensor<1x2x40x16xf32>, tensor<1x2x40x16xf32>, tensor<1x3x4x16xf32>)
      -> tensor<1x3x4x16xf32>
  return
}
