// Every size is dynamic.
!a = tensor<?x?xf16>
!b = tensor<?x?xf16>
!sums = tensor<?x?xf32>
!c = tensor<?x?xf16>
func.func @main(%a: !a, %b: !b) -> !c {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %a, %c0 : !a
  %n = tensor.dim %b, %c1 : !b
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty(%m, %n) : !sums
  %init = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.matmul ins(%a, %b : !a, !b) outs(%init : !sums) -> !sums
  %c = arith.truncf %sums : !sums to !c
  return %c : !c
}
