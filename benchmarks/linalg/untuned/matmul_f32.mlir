// A product that stays in f32.
!a = tensor<2048x2048xf32>
!b = tensor<2048x3072xf32>
!sums = tensor<2048x3072xf32>
func.func @main(%a: !a, %b: !b) -> !sums {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !sums
  %init = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.matmul ins(%a, %b : !a, !b) outs(%init : !sums) -> !sums
  return %sums : !sums
}
