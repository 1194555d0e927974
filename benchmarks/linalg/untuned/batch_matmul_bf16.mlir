// Many products of middling size.
!a = tensor<48x1024x512xbf16>
!b = tensor<48x512x768xbf16>
!sums = tensor<48x1024x768xf32>
!c = tensor<48x1024x768xbf16>
func.func @main(%a: !a, %b: !b) -> !c {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !sums
  %init = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.batch_matmul ins(%a, %b : !a, !b) outs(%init : !sums) -> !sums
  %c = arith.truncf %sums : !sums to !c
  return %c : !c
}
