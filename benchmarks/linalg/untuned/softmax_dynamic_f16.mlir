// Softmax along rows of any length.
!x = tensor<?x?xf16>
func.func @main(%x: !x) -> !x {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %x, %c0 : !x
  %n = tensor.dim %x, %c1 : !x
  %empty = tensor.empty(%m, %n) : !x
  %y = linalg.softmax dimension(1) ins(%x : !x) outs(%empty : !x) -> !x
  return %y : !x
}
