// Few rows and a long sum, as when a model decodes.
!a = tensor<16x14336xbf16>
!b = tensor<14336x4096xbf16>
!sums = tensor<16x4096xf32>
!c = tensor<16x4096xbf16>
func.func @main(%a: !a, %b: !b) -> !c {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !sums
  %init = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.matmul ins(%a, %b : !a, !b) outs(%init : !sums) -> !sums
  %c = arith.truncf %sums : !sums to !c
  return %c : !c
}
