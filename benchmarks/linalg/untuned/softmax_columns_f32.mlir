// Softmax along a middle dimension.
!x = tensor<64x150x4096xf32>
func.func @main(%x: !x) -> !x {
  %empty = tensor.empty() : !x
  %y = linalg.softmax dimension(1) ins(%x : !x) outs(%empty : !x) -> !x
  return %y : !x
}
