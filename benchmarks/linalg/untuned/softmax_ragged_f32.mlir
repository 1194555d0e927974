// Softmax along rows of odd length.
!x = tensor<30000x1001xf32>
func.func @main(%x: !x) -> !x {
  %empty = tensor.empty() : !x
  %y = linalg.softmax dimension(1) ins(%x : !x) outs(%empty : !x) -> !x
  return %y : !x
}
