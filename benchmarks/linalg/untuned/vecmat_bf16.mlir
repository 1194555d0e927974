// x @ w, which sums down the columns of w.
!a = tensor<8192xbf16>
!b = tensor<8192x14336xbf16>
!sums = tensor<14336xf32>
!c = tensor<14336xbf16>
func.func @main(%a: !a, %b: !b) -> !c {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !sums
  %init = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.vecmat ins(%a, %b : !a, !b) outs(%init : !sums) -> !sums
  %c = arith.truncf %sums : !sums to !c
  return %c : !c
}
