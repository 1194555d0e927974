// The largest of each 3x3 window, at every second position.
!x = tensor<64x113x113x64xf16>
!y = tensor<64x56x56x64xf16>
func.func @main(%x: !x) -> !y {
  %lowest = arith.constant dense<0xFC00> : !y
  %window = tensor.empty() : tensor<3x3xf16>
  %y = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%x, %window : !x, tensor<3x3xf16>) outs(%lowest : !y) -> !y
  return %y : !y
}
