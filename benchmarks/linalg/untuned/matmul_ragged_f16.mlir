// No size is a multiple of a tile, or of a vector.
!a = tensor<3001x2049xf16>
!b = tensor<2049x1531xf16>
!sums = tensor<3001x1531xf32>
!c = tensor<3001x1531xf16>
func.func @main(%a: !a, %b: !b) -> !c {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !sums
  %init = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.matmul ins(%a, %b : !a, !b) outs(%init : !sums) -> !sums
  %c = arith.truncf %sums : !sums to !c
  return %c : !c
}
