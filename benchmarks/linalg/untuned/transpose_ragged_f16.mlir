// A transpose with odd sizes.
!x = tensor<7001x9003xf16>
!y = tensor<9003x7001xf16>
func.func @main(%x: !x) -> !y {
  %empty = tensor.empty() : !y
  %y = linalg.transpose ins(%x : !x) outs(%empty : !y) permutation = [1, 0]
  return %y : !y
}
