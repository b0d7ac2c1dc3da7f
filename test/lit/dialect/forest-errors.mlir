// RUN: stickle-opt %s --split-input-file --verify-diagnostics

// With one key of 8 bits, a node is 1024 * distance + 4 * operand + slot.
func.func @f(%keys: tensor<?x1xi32>, %leaves: tensor<2x1xf32>, %start: tensor<?x1xf32>) {
  %nodes = arith.constant dense<[1025, 0, 8]> : tensor<3xi64>
  %trees = arith.constant dense<[[0, 0]]> : tensor<1x2xi32>
  // expected-error @+1 {{needs node 2 to be one of its leaves}}
  %y = nn.forest %keys bits 8 nodes %nodes trees %trees leaves %leaves outs(%start)
      : (tensor<?x1xi32>, tensor<3xi64>, tensor<1x2xi32>, tensor<2x1xf32>, tensor<?x1xf32>)
      -> tensor<?x1xf32>
  return
}

// -----

func.func @f(%keys: tensor<?x1xi32>, %leaves: tensor<2x1xf32>, %start: tensor<?x1xf32>) {
  %nodes = arith.constant dense<[1025, 1, 4]> : tensor<3xi64>
  %trees = arith.constant dense<[[0, 0]]> : tensor<1x2xi32>
  // expected-error @+1 {{needs node 1 to be one of its leaves}}
  %y = nn.forest %keys bits 8 nodes %nodes trees %trees leaves %leaves outs(%start)
      : (tensor<?x1xi32>, tensor<3xi64>, tensor<1x2xi32>, tensor<2x1xf32>, tensor<?x1xf32>)
      -> tensor<?x1xf32>
  return
}

// -----

func.func @f(%keys: tensor<?x1xi32>, %leaves: tensor<2x1xf32>, %start: tensor<?x1xf32>) {
  %nodes = arith.constant dense<[1027, 0, 4]> : tensor<3xi64>
  %trees = arith.constant dense<[[0, 0]]> : tensor<1x2xi32>
  // expected-error @+1 {{lacks the key that node 0 tests}}
  %y = nn.forest %keys bits 8 nodes %nodes trees %trees leaves %leaves outs(%start)
      : (tensor<?x1xi32>, tensor<3xi64>, tensor<1x2xi32>, tensor<2x1xf32>, tensor<?x1xf32>)
      -> tensor<?x1xf32>
  return
}

// -----

func.func @f(%keys: tensor<?x1xi32>, %leaves: tensor<2x1xf32>, %start: tensor<?x1xf32>) {
  %nodes = arith.constant dense<[2049, 0, 4]> : tensor<3xi64>
  %trees = arith.constant dense<[[0, 0]]> : tensor<1x2xi32>
  // expected-error @+1 {{lacks the children of node 0}}
  %y = nn.forest %keys bits 8 nodes %nodes trees %trees leaves %leaves outs(%start)
      : (tensor<?x1xi32>, tensor<3xi64>, tensor<1x2xi32>, tensor<2x1xf32>, tensor<?x1xf32>)
      -> tensor<?x1xf32>
  return
}

// -----

func.func @f(%keys: tensor<?x1xi32>, %leaves: tensor<2x1xf32>, %start: tensor<?x1xf32>) {
  %nodes = arith.constant dense<[1025, 0, 4]> : tensor<3xi64>
  %trees = arith.constant dense<[[3, 0]]> : tensor<1x2xi32>
  // expected-error @+1 {{lacks the root of tree 0}}
  %y = nn.forest %keys bits 8 nodes %nodes trees %trees leaves %leaves outs(%start)
      : (tensor<?x1xi32>, tensor<3xi64>, tensor<1x2xi32>, tensor<2x1xf32>, tensor<?x1xf32>)
      -> tensor<?x1xf32>
  return
}

// -----

func.func @f(%keys: tensor<?x1xi32>, %leaves: tensor<2x1xf32>, %start: tensor<?x1xf32>) {
  %nodes = arith.constant dense<[1025, 0, 4]> : tensor<3xi64>
  %trees = arith.constant dense<[[0, 1]]> : tensor<1x2xi32>
  // expected-error @+1 {{lacks the columns that tree 0 adds to}}
  %y = nn.forest %keys bits 8 nodes %nodes trees %trees leaves %leaves outs(%start)
      : (tensor<?x1xi32>, tensor<3xi64>, tensor<1x2xi32>, tensor<2x1xf32>, tensor<?x1xf32>)
      -> tensor<?x1xf32>
  return
}

// -----

func.func @f(%keys: tensor<?x1xi32>, %leaves: tensor<2x1xf32>, %start: tensor<?x1xf32>, %nodes: tensor<3xi64>) {
  %trees = arith.constant dense<[[0, 0]]> : tensor<1x2xi32>
  // expected-error @+1 {{needs constant nodes}}
  %y = nn.forest %keys bits 8 nodes %nodes trees %trees leaves %leaves outs(%start)
      : (tensor<?x1xi32>, tensor<3xi64>, tensor<1x2xi32>, tensor<2x1xf32>, tensor<?x1xf32>)
      -> tensor<?x1xf32>
  return
}
