// A product that cannot fill the chip.
!a = tensor<384x512xf16>
!b = tensor<512x320xf16>
!sums = tensor<384x320xf32>
!c = tensor<384x320xf16>
func.func @main(%a: !a, %b: !b) -> !c {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !sums
  %init = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.matmul ins(%a, %b : !a, !b) outs(%init : !sums) -> !sums
  %c = arith.truncf %sums : !sums to !c
  return %c : !c
}
