// NCHW to NHWC.
!x = tensor<128x96x56x56xf32>
!y = tensor<128x56x56x96xf32>
func.func @main(%x: !x) -> !y {
  %empty = tensor.empty() : !y
  %y = linalg.transpose ins(%x : !x) outs(%empty : !y) permutation = [0, 2, 3, 1]
  return %y : !y
}
